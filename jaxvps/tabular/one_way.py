"""Steps that cannot be taken back, such as picking up a key."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

_SMALLEST_REGION = 4
_FEW = 0.25  # With more such arrivals for each state of a region, it is a clock or a slope.
_MOSTLY = 0.9


def arrivals(graph: sparse.csr_array) -> np.ndarray:
    """Where the few steps arrive that lead out of one region of `graph` [S, S] into another.

    A region's states all lead to each other. Where nearly every edge has its reverse, they do so
    by such edges, so that fetching a load counts although delivering it closes a cycle.
    """
    if (two_way := graph.multiply(graph.T)).nnz == graph.nnz:
        return np.zeros(0, int)
    within = two_way if two_way.nnz > _MOSTLY * graph.nnz else graph
    region = csgraph.connected_components(within, connection="strong")[1]
    sizes, (tails, heads) = np.bincount(region), graph.nonzero()
    if not (is_large := sizes[region] >= _SMALLEST_REGION).any():
        return np.zeros(0, int)
    # A chute may lie between two regions.
    distance, _, nearest = csgraph.dijkstra(
        graph.T, indices=np.flatnonzero(is_large), min_only=True, return_predecessors=True
    )
    leaves = is_large[tails] & np.isfinite(distance[heads])
    leaves &= region[tails] != region[np.maximum(nearest[heads], 0)]
    from_region, heads, size = region[tails[leaves]].astype(np.int64), heads[leaves], len(region)
    entries = np.bincount(np.unique(from_region * size + heads) // size, minlength=len(sizes))
    is_rare = entries <= np.maximum(_FEW * sizes, 1)
    return np.unique(heads[is_rare[from_region]])
