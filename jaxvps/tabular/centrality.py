"""The two betweennesses that VPS is compared with, normalised as networkx does."""

import itertools
import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jaxvps.core.settings import COUNT, SEED, checked
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.envs.registry import load_mdp
from jaxvps.tabular.linear import solver

_BATCH_ENTRIES = 2**20  # Edges times sources in one batch.


def affordable_sources(mdp: FiniteMDP) -> int:
    """How many sources take about a second: all of them on maps of up to 1,400 cells."""
    edges = max(mdp.graph.nnz, 1)
    # On a map one factorisation serves every source. A large graph pays for each of them.
    fewest = 128 if mdp.grid is not None else min(max(16_000_000 // edges, 16), 128)
    return min(mdp.num_states, max(fewest, 8_000_000 // edges))


def shortest_path_betweenness(mdp: Any, sources: int | None = None, seed: int = 0) -> np.ndarray:
    """[S]: the share of shortest paths between other states that pass through each state.

    It is exact, or estimated from the paths out of a sample of `sources` states (at least 2).
    """
    mdp = load_mdp(mdp)
    size = mdp.num_states
    chosen = _sample(size, _checked(sources, least=2), seed)
    batch = max(8, _BATCH_ENTRIES // max(mdp.graph.nnz, 1))
    total = np.zeros(size)
    for part in np.split(chosen, range(batch, len(chosen), batch)):
        total += _dependencies(mdp.graph, part)
    return np.minimum(total / np.maximum(_others(size, chosen) * (size - 2), 1), 1)


def current_flow_betweenness(mdp: Any, sources: int | None = None, seed: int = 0) -> np.ndarray:
    """[S]: the mean current through each state when a unit flows between two others (Eq. 6).

    It is exact, or estimated from the pairs among a sample of `sources` states (at least 3) of
    each component.
    """
    mdp = load_mdp(mdp)
    size, sources = mdp.num_states, _checked(sources, least=3)
    count, labels = csgraph.connected_components(mdp.undirected_graph)
    components = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    current = np.zeros(size)
    for states in components:
        if len(states) > 2:
            graph = mdp.undirected_graph if count == 1 else mdp.undirected_graph[states][:, states]
            terminals = _sample(len(states), sources, seed)
            share_of_pairs = math.comb(len(states) - 1, 2) / math.comb(size - 1, 2)
            current[states] = share_of_pairs * _throughput(graph, terminals)
    return current


def _checked(sources: int | None, least: int) -> int | None:
    """Below `least`, a state that is itself sampled would have no path between others."""
    return None if sources is None else max(checked("sources", sources, int, COUNT), least)


def _sample(size: int, count: int | None, seed: int) -> np.ndarray:
    if count is None or count >= size:
        return np.arange(size)
    generator = np.random.default_rng(checked("seed", seed, int, SEED))
    return generator.choice(size, count, replace=False)


def _others(size: int, sample: np.ndarray) -> np.ndarray:
    """[S]: how many of the sample are not that state.

    They are a uniform sample of the other states, so a mean over them is an unbiased share.
    """
    return len(sample) - np.bincount(sample, minlength=size)


def _dependencies(graph: sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """The two passes of Brandes (2001), level by level for many sources at once.

    Path counts are kept as logarithms, since an open map overflows a float with them.
    """
    size = graph.shape[0]
    distance = csgraph.dijkstra(graph, indices=sources, unweighted=True)
    distance = np.nan_to_num(distance, posinf=-2).astype(np.min_scalar_type(-size - 2))
    tails, heads = graph.nonzero()
    source, edge = np.nonzero(distance[:, heads] == distance[:, tails] + 1)
    tails, heads = source * size + tails[edge], source * size + heads[edge]
    level = distance.ravel()[tails]
    order = np.argsort(level, kind="stable")
    tails, heads = tails[order], heads[order]
    levels = list(itertools.starmap(slice, itertools.pairwise([0, *np.cumsum(np.bincount(level))])))

    log_paths = np.where(distance.ravel() == 0, 0.0, -np.inf)
    for edges in levels:
        np.logaddexp.at(log_paths, heads[edges], log_paths[tails[edges]])
    share = np.exp(log_paths[tails] - log_paths[heads])
    dependency = np.zeros(distance.size)
    for edges in reversed(levels[1:]):  # Level 0 would credit the source itself.
        np.add.at(dependency, tails[edges], share[edges] * (1 + dependency[heads[edges]]))
    return dependency.reshape(distance.shape).sum(axis=0)


def _throughput(graph: sparse.csr_array, terminals: np.ndarray) -> np.ndarray:
    """The current through each node of a connected graph, as a mean over other terminals' pairs.

    By superposition, a pair's voltages are the difference of each terminal's against the ground.
    A node passes half of what flows on its edges.
    """
    size, count = graph.shape[0], len(terminals)
    injected = np.zeros((size, count), order="F")
    injected[terminals, np.arange(count)] = 1
    voltage = np.zeros((size, count))  # Node 0 is the ground.
    voltage[1:] = solver(csgraph.laplacian(graph).tocsr()[1:, 1:], 1e-6)(injected[1:])
    # The sum of |x_i - x_j| over all pairs is a weighted sum of the sorted x.
    weights = 2.0 * np.arange(count) - count + 1
    edges = np.transpose(sparse.triu(graph).nonzero())
    batch = max(1, _BATCH_ENTRIES // count)
    flow = np.concatenate(
        [
            np.sort(voltage[part[:, 0]] - voltage[part[:, 1]], axis=1) @ weights
            for part in np.split(edges, range(batch, len(edges), batch))
        ]
    )
    through = np.bincount(edges.ravel(), np.repeat(flow, 2), size) / 2
    # In each of its own pairs a terminal passes half a unit, which is not betweenness.
    through[terminals] -= (count - 1) / 2
    others = _others(size, terminals)
    return np.clip(through / (others * (others - 1) / 2), 0, 1)  # Only rounding can pass these.
