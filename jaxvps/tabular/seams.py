"""The connectors of a graph in which a walk mixes quickly, such as a social network or a website.

There a state's VPS is mostly its own reward and its neighbours', and the step between two large
communities hardly shows. So the values are smoothed until only such steps are left. With rewards
that are noise on the edges, an edge's squared step is then its share of all current between what
it parts (Spielman and Srivastava, 2008): 1 for the only bridge, and 1/k for one of k.
"""

import numpy as np
from scipy import sparse

from jaxvps.tabular.linear import solver

_PROBES = 16
_LEAK = 1e-9  # Makes the Laplacian invertible.
_LAZINESS = 0.3  # Or a graph with two sides would never smooth out.
_SMOOTHING = 40  # Steps. They leave only the sets that a walk takes ten or more to get out of.
_LEAST_SHARE = (0.004, 0.02)  # Between these, it is a tenth of the largest.
_PROMINENCE = 4
_OVERSHADOWING = 4  # A state two edges from one with this many times its share only feeds it.
_FEEDING = 0.25
_BRIDGE = 0.65  # An edge with this much of a state's share is the connector, and has two ends.
_CLIQUE = 0.75  # The share of pairs of neighbours that are joined. On a map it is at most 0.6.
_SAMPLED, _RADII = 32, np.arange(1, 5)


def is_wide(near: sparse.csr_array) -> bool:
    """Whether a typical state is in a clique, or has more others near it than a map's could."""
    origins = np.random.default_rng(0).integers(near.shape[0], size=_SAMPLED)
    sizes = np.diff((ball := near[origins]).indptr)
    joined = (ball @ near).multiply(ball).sum(axis=1) / sizes**2
    if np.median(sizes) >= 5 and np.median(joined) > _CLIQUE:
        return True
    for radius in _RADII:
        if np.median(np.diff(ball.indptr)) > (2 * radius + 1) ** 2:
            return True
        ball = ball @ near
    return False


def shares(traffic: sparse.csr_array) -> sparse.csr_array:
    """[S, S]: each edge's share of the current between the communities that it parts."""
    size, edges = traffic.shape[0], sparse.triu(traffic, 1).tocoo()
    roots, numbers = np.sqrt(edges.data), np.arange(edges.nnz)
    ends = np.append(numbers, numbers), np.append(edges.row, edges.col)
    incidence = sparse.csr_array((np.append(roots, -roots), ends), (edges.nnz, size))
    volume = _volume(traffic)
    laplacian = incidence.T @ incidence + sparse.diags_array(_LEAK * volume)
    noise = np.random.default_rng(0).normal(size=(edges.nnz, _PROBES))
    # One bridge is about 1 / sqrt(nodes * edges) of the right-hand side, and must not be lost.
    values = solver(laplacian, 0.2 / np.sqrt(size * edges.nnz))(incidence.T @ noise)
    steps = incidence @ _smoothed(traffic, values)
    upper = sparse.csr_array((np.mean(steps**2, axis=1), edges.coords), traffic.shape)
    return upper + upper.T


def connectors(traffic: sparse.csr_array, near: sparse.csr_array) -> np.ndarray:
    """The states whose share is sizeable, and their own and not that of one `near` them."""
    carried = shares(traffic)
    share = carried.sum(axis=1)
    density = share / _volume(traffic)

    def largest_around(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values[near.indices], near.indptr[:-1])

    is_peak = share > np.clip(share.max() / 10, *_LEAST_SHARE)
    is_peak &= density > _PROMINENCE * np.median(density)
    is_peak &= 2 * share > (beside := largest_around(share))
    is_peak &= _OVERSHADOWING * share > largest_around(beside)
    # The ends of two bridges may be neighbours. Only a state that feeds a higher one gives way.
    edges = carried.tocoo()
    feeds = (share[edges.col] > share[edges.row]) & (edges.data > _FEEDING * share[edges.row])
    peaks = np.setdiff1d(np.flatnonzero(is_peak), edges.row[feeds])
    own = carried[peaks].tocoo()
    return np.union1d(peaks, own.col[own.data > _BRIDGE * share[peaks][own.row]])


def _volume(traffic: sparse.csr_array) -> np.ndarray:
    volume = traffic.sum(axis=1)
    return np.where(volume > 0, volume, 1)


def _smoothed(traffic: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    moves = sparse.diags_array((1 - _LAZINESS) / _volume(traffic)) @ traffic
    walk = (moves + sparse.diags_array(1 - moves.sum(axis=1))).tocsr()
    for _ in range(_SMOOTHING):
        values = walk @ values
    return values
