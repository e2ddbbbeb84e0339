"""Where each candidate option goes from each state, as sparse matrices between landmarks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jaxvps.envs.dynamics import Dynamics
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.options.option_set import OptionSet

MOST_LANDMARKS = 1024
_LENGTHS_FOLLOWED = 3  # An option is followed for this many mean lengths: 95% have ended by then.
_STOCHASTIC_PATHS = 4


class Footprints(NamedTuple):
    """For C candidates and n landmarks. Row `c * n + j`, column `i` is candidate c from i to j."""

    arrivals: sparse.csr_array  # The expected number of steps that land on j.
    endings: sparse.csr_array  # The probability of ending on j, with the episode going on.
    cells: np.ndarray  # For each entry of those two, `j * n + i`.
    offered: np.ndarray  # [C, n]
    region: np.ndarray  # [S]: each state's landmark.
    sizes: np.ndarray  # [n]: the states that each landmark stands for.


def trace_footprints(
    mdp: FiniteMDP, batches: Iterable[OptionSet], length: float, generator: np.random.Generator
) -> Footprints:
    """Follows every option from every landmark, which is exact where moves are deterministic.

    On a small MDP each state is a landmark. On a large one each counts as its nearest landmark.
    """
    landmarks = np.sort(generator.permutation(mdp.num_states)[:MOST_LANDMARKS])
    nearest = csgraph.dijkstra(
        mdp.undirected_graph, indices=landmarks, min_only=True, return_predecessors=True
    )[2]
    region = np.searchsorted(landmarks, nearest)
    dynamics, horizon = Dynamics.of(mdp), int(min(_LENGTHS_FOLLOWED * length, 100))
    parts, offered = [], []
    for options in batches:
        parts.append(_follow(dynamics, options, landmarks, region, horizon, generator))
        offered.append(options.initiation[:, landmarks])
    both = sparse.vstack(parts, format="csr")
    arrivals, endings = (
        sparse.csr_array((np.ascontiguousarray(data), both.indices, both.indptr), both.shape)
        for data in (both.data.real, both.data.imag)
    )
    size = len(landmarks)
    targets = np.tile(np.arange(size, dtype=np.int32), both.shape[0] // size)
    cells = np.repeat(targets * size, np.diff(both.indptr)) + both.indices
    sizes = np.bincount(region[nearest >= 0]).astype(np.float32)
    return Footprints(arrivals, endings, cells, np.vstack(offered, dtype=np.float32), region, sizes)


def _follow(
    dynamics: Dynamics,
    options: OptionSet,
    landmarks: np.ndarray,
    region: np.ndarray,
    horizon: int,
    generator: np.random.Generator,
) -> sparse.csr_array:
    """Arrivals and endings as the real and imaginary parts of one matrix, so they sort as one."""
    paths, size = _STOCHASTIC_PATHS if dynamics.search_depth else 1, len(landmarks)
    option, origin = np.repeat(np.nonzero(options.initiation[:, landmarks]), paths, axis=1)
    state, alive = landmarks[origin], np.full(len(option), 1 / paths, np.float32)
    thresholds = dynamics.move + dynamics.below.astype(float)
    entries = []
    for step in range(1, horizon + 1):
        outcome = state * dynamics.offered.shape[1] + options.policy[option, state]
        if dynamics.search_depth:
            outcome = (
                np.searchsorted(thresholds, outcome + generator.random(len(state)), "right") - 1
            )
        state, continues = dynamics.next_state[outcome], ~dynamics.terminated[outcome]
        ends = alive * (options.termination[option, state] if step < horizon else 1)
        entries.append((alive + 1j * (ends * continues), option * size + region[state], origin))
        alive = (alive - ends) * continues
        option, origin, state, alive = (each[alive > 0] for each in (option, origin, state, alive))
    weights, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    index = (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_array((weights, index), (len(options) * size, size))
