"""A graph as a finite MDP, whose walk follows the edges by weight."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError

MOST_EDGES = 20_000_000
# Tables are [S, A], so a hub's neighbours cannot each have an action of their own.
_TABLE_ENTRIES, _FEWEST_ACTIONS = 2**20, 16


def graph_mdp(weights: Any, name: str = "graph", ids: np.ndarray | None = None) -> FiniteMDP:
    """From a matrix [S, S]. Action k leads to a node's k-th neighbour.

    Past the limit on actions, neighbours share one, which then chooses among them by weight.
    """
    edges = _checked(weights, ids)
    size, degree = edges.shape[0], np.diff(edges.indptr)
    most = min(int(degree.max()), max(_TABLE_ENTRIES // size, _FEWEST_ACTIONS))
    state = np.repeat(np.arange(size), degree)
    rank = np.arange(edges.nnz) - edges.indptr[state]
    action = rank * np.minimum(degree, most)[state] // degree[state]
    move = state * most + action
    mass = np.bincount(move, edges.data, size * most)
    mdp = FiniteMDP.from_outcomes(
        state, action, edges.indices, edges.data / mass[move], num_states=size, name=name
    )
    return dataclasses.replace(mdp, state_ids=ids, edge_weights=mass.reshape(size, most))


def networkx_mdp(graph: Any, weight: str | None = "weight", name: str = "") -> FiniteMDP:
    """States are the nodes, in the graph's order. Parallel edges add up."""
    if graph.number_of_edges() > MOST_EDGES:
        raise _too_large()
    number = {node: at for at, node in enumerate(graph)}
    default = graph.graph.get("edge_default", {}).get(weight, 1)  # As GraphML may declare it.
    edges = list(graph.edges(data=weight, default=default))
    if odd := next((edge for edge in edges if not isinstance(edge[2], numbers.Number)), None):
        raise InputError(f"the edge from {odd[0]!r} to {odd[1]!r} has the weight {odd[2]!r}.")
    tails, heads = (np.array([number[edge[end]] for edge in edges], int) for end in (0, 1))
    weights = np.array([edge[2] for edge in edges], float)
    matrix = edge_matrix(tails, heads, weights, len(number), graph.is_directed())
    return graph_mdp(matrix, name or str(graph.name or "graph"), node_ids(list(number)))


def weight_attribute(graph: Any, columns: Any) -> str | None:
    """The attribute of the edges that `columns` names, or else the one called weight."""
    if extra := set(columns or ()) - {"weight"}:
        raise InputError(f"of a graph, columns can name only the weight, and not {extra.pop()!r}.")
    present = dict.fromkeys(name for *_, data in graph.edges(data=True) for name in data)
    if not columns:
        spelled = (name for name in present if str(name).lower() == "weight")
        return min(spelled, key="weight".__ne__, default="weight")
    if (name := columns["weight"]) and name not in present:
        listed = ", ".join(map(str, present)) or "none"
        raise InputError(f"the edges have no attribute {name!r}. They have: {listed}.")
    return name


def edge_matrix(
    tails: np.ndarray, heads: np.ndarray, weights: np.ndarray, size: int, directed: bool
) -> sparse.coo_array:
    """[S, S]. Undirected, an edge leads both ways, and a loop still counts once."""
    back = (tails != heads) & (not directed)
    ends = np.append(tails, heads[back]), np.append(heads, tails[back])
    return sparse.coo_array((np.append(weights, weights[back]), ends), (size, size))


def node_ids(nodes: Sequence[Any]) -> np.ndarray:
    """[S]: names as they are. NumPy would turn mixed ones into text, and tuples into rows."""
    are_integers = all(
        isinstance(node, int | np.integer) and abs(int(node)) < 2**63 for node in nodes
    )
    return np.array(nodes, np.int64) if are_integers else np.fromiter(nodes, object, len(nodes))


def _checked(weights: Any, ids: np.ndarray | None) -> sparse.csr_array:
    if len(shape := weights.shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"an adjacency matrix must be square, not {list(shape)}.")
    if shape[0] > MOST_EDGES or (edges := sparse.coo_array(weights)).nnz > 2 * MOST_EDGES:
        raise _too_large()
    if edges.dtype.kind not in "biuf":
        raise InputError(f"an adjacency matrix must hold real numbers, not {edges.dtype}.")
    if (wrong := ~((edges.data >= 0) & np.isfinite(edges.data))).any():
        at = wrong.argmax()
        ends = np.array([edges.row[at], edges.col[at]])
        tail, head = (ends if ids is None else ids[ends]).tolist()
        raise InputError(
            f"the edge from {tail!r} to {head!r} has the weight {edges.data[at]:g}, and a walk "
            "cannot follow one that is negative, NaN or infinite."
        )
    summed = sparse.csr_array(edges.astype(float))
    summed.sum_duplicates()
    summed.eliminate_zeros()
    if not summed.nnz:
        raise InputError("the graph is empty: it has no edge with a weight above 0.")
    return summed


def _too_large() -> InputError:
    return InputError(f"the graph is over the limit of {MOST_EDGES:,} edges or nodes.")
