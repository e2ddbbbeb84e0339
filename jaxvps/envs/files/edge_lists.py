"""An edge list: two nodes on each line, and then a weight, a dict of attributes, or nothing."""

import ast
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from jaxvps.envs.files import log_cells as cells
from jaxvps.envs.files.log_columns import Columns
from jaxvps.envs.graphs import edge_matrix, graph_mdp, node_ids
from jaxvps.envs.mdp import FiniteMDP
from jaxvps.errors import InputError

_SEPARATORS = (r"\t", ";", ",", r"\|", r"\s")  # Of two that fit alike, the first is taken.
_SKIPPED = r"(#|%|//).*|[-=_*\s,;|]*"
_HEADER = r'"?(source|src|from|node ?_?[1a]?)\W+(target|dst|dest|destination|to|node ?_?[2b]?)\b.*'
_MOST_TITLES, _SAMPLE = 5, 200


def read_edge_list(path: Path, columns: Columns, directed: bool) -> FiniteMDP:
    if extra := set(columns) - {"weight"}:
        raise InputError(f"of a graph, columns can name only the weight, and not {extra.pop()!r}.")
    lines = pc.split_pattern(pa.array([path.read_text("utf-8-sig")]), "\n").flatten()
    lines = pc.utf8_trim_whitespace(lines)
    rows = np.flatnonzero(~cells.matches(lines, _SKIPPED))
    headers = np.flatnonzero(cells.matches(lines.take(rows[:_MOST_TITLES]), _HEADER))
    if not len(rows := rows[headers[-1] + 1 :] if len(headers) else rows):
        raise InputError("the graph is empty: it has no edges.")
    edges = pc.extract_regex(lines.take(rows), _pattern(lines.take(rows[-_SAMPLE:])))
    titles = _count_titles(edges)
    edges, rows = edges[titles:], rows[titles:]
    try:
        fault = "reads {}, and not two nodes and a weight. Names with spaces need tabs between them"
        cells.refuse_cells(np.array(edges.is_null()), lines.take(rows), fault)
        ends = {end: pc.utf8_trim(edges.field(end), '"') for end in ("source", "target")}
        ids, (tails, heads) = cells.numbered(**ends, must_repeat=False)
        weights = _weights(edges.field("rest"), columns.get("weight", "weight"), bool(columns))
    except cells.BadCell as bad:
        raise InputError(f"line {rows[bad.row] + 1} {bad.fault}.") from bad
    matrix = edge_matrix(tails, heads, weights, len(ids), directed=True)
    mdp = graph_mdp(matrix, path.name, ids := _as_tuples(ids))  # It checks each weight.
    return mdp if directed else graph_mdp(_both_ways(matrix.tocsr(), ids), path.name, ids)


def _pattern(sample: pa.Array) -> str:
    """For the separator under which most lines are edges. A node may be a tuple, or quoted."""

    def pattern(mark: str) -> str:
        node = rf'\((?:[^()]|\([^()]*\))*\)|"[^"]*"|[^{mark}\s](?:[^{mark}]*[^{mark}\s])?'
        rest = r'\{.*\}|"?[-+\x{2212}.\d][\w.,+-]*"?|(?i:nan|inf)'
        gap = rf"\s*{mark}\s*"
        ending = rf"[{mark}\s]*(?:\s#.*)?"
        return rf"^(?P<source>{node}){gap}(?P<target>{node})(?:{gap}(?P<rest>{rest}))?{ending}$"

    def fit(mark: str) -> tuple[int, int]:
        edges = pc.extract_regex(sample, pattern(mark)).drop_null()
        # "a b 0,5" also splits at its comma, but into names that the other end never has.
        shared = pc.is_in(edges.field("source"), edges.field("target"))
        spaced = cells.matches(edges.field("source"), r'[^("].*\s.*').all() and mark == ","
        return len(edges), -(bool(spaced) and not np.any(shared))

    return pattern(max(_SEPARATORS, key=fit))


def _count_titles(edges: Any) -> int:
    """The first lines, if they are not edges, or have words where all other nodes are numbers."""
    is_edge = np.array(edges.is_valid())
    for field, usual in (("source", r"-?\d+"), ("target", r"-?\d+"), ("rest", r"\{.*")):
        if (fits := cells.matches(edges.field(field), usual))[_MOST_TITLES:].all():
            is_edge &= fits | (len(edges) <= 2 * _MOST_TITLES)
    titles = int(is_edge[: _MOST_TITLES + 1].argmax())
    return titles if 2 * titles <= len(edges) else 0


def _weights(rest: pa.Array, attribute: str | None, is_required: bool) -> np.ndarray:
    if attribute is None:
        return np.ones(len(rest))
    quoted = rf"""(?i)['"]{re.escape(attribute)}['"]\s*:\s*(?:np\.\w+\()?(?P<value>[^,)}}]*)"""
    values = pc.extract_regex(rest, quoted)
    if is_required and values.null_count == len(rest):
        raise InputError(f"the edges have no attribute {attribute!r}.")
    texts = pc.if_else(pc.starts_with(rest, "{"), values.field("value"), pc.utf8_trim(rest, '"'))
    weights = cells.numbers(texts, blank=1)
    cells.refuse_cells(np.isnan(weights), texts, "has {} for its weight, which is no clear number")
    return weights


def _as_tuples(ids: np.ndarray) -> np.ndarray:
    """networkx writes the node (0, 1) of a grid as just that."""
    if ids.dtype.kind != "U" or not np.strings.startswith(ids, "(").all():
        return ids
    try:
        return node_ids([ast.literal_eval(text) for text in ids.tolist()])
    except ValueError, SyntaxError:
        return ids


def _both_ways(matrix: sparse.csr_array, ids: np.ndarray) -> sparse.csr_array:
    """An edge that is listed in both directions is one edge."""
    both = matrix.maximum(matrix.T)
    tails, heads = (both - matrix).multiply(matrix).nonzero()
    if len(tails):
        tail, head = ids[[tails[0], heads[0]]].tolist()
        raise InputError(
            f"it lists {tail!r} to {head!r} and the way back with different weights. "
            "If its edges have directions, pass directed=True or --directed."
        )
    return both
