"""An edge list: two nodes on each line, and then a weight, a dict of attributes, or nothing."""

import ast
import functools
import itertools
import logging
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

logger = logging.getLogger(__name__)

_SEPARATORS = (r"\t", ";", ",", r"\|", r"\s")  # Of two that fit alike, the first is taken.
_SKIPPED = r"(#|%|//).*|[-=_*\s,;|]*"
_WITH_DICT = r"(#\S|[^#]).*\}"  # As networkx writes an edge, whatever its first node is called.
_HEADER = re.compile(
    r"(?i)\W*(source|src|from|u|[a-z]+[ _]?[1a])\W+(target|dst|dest\w*|to|v|[a-z]+[ _]?[2b])"
    r"(\W+[a-z]+)*\W*"
)
_MOST_TITLES, _SAMPLE = 5, 200


def read_edge_list(path: Path, columns: Columns, directed: bool) -> FiniteMDP:
    if extra := set(columns) - {"weight"}:
        raise InputError(f"of a graph, columns can name only the weight, and not {extra.pop()!r}.")
    lines = pc.split_pattern(pa.array([path.read_text("utf-8-sig")]), "\n").flatten()
    lines = pc.utf8_trim_whitespace(lines)
    has_dict = cells.matches(lines, _WITH_DICT)
    if not len(rows := np.flatnonzero(has_dict | ~cells.matches(lines, _SKIPPED))):
        raise InputError("the graph is empty: it has no edges.")
    edges = pc.extract_regex(lines.take(rows), _pattern(lines.take(rows[-_SAMPLE:])))
    firsts = lines.take(rows[: min(_MOST_TITLES, len(rows) - 1)]).to_pylist()
    titles = list(itertools.takewhile(functools.partial(_is_title, edges), enumerate(firsts)))
    for at, text in titles:
        logger.warning(f"Line {rows[at] + 1} of {path.name} is taken for a title: {text!r:.80}")
    edges, rows = edges[len(titles) :], rows[len(titles) :]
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
    if directed:
        return mdp
    return graph_mdp(
        _both_ways(matrix.tocsr(), ids, is_weighted=np.ptp(weights) > 0), path.name, ids
    )


def _pattern(sample: pa.Array) -> str:
    """For the separator under which most lines are edges. A node may be a tuple, or quoted."""

    def pattern(mark: str) -> str:
        node = rf'\((?:[^()]|\([^()]*\))*\)|"[^"]*"|[^{mark}\s](?:[^{mark}]*[^{mark}\s])?'
        rest = r'\{.*\}|"?[-+\x{2212}.\d](?:[\w.,+-]*[\w.])?"?|(?i:nan|inf)'
        gap = rf"\s*{mark}\s*"
        ending = rf"[{mark}\s,;]*(?:\s#.*)?"
        return rf"^(?P<source>{node}){gap}(?P<target>{node})(?:{gap}(?P<rest>{rest}))?{ending}$"

    def fit(mark: str) -> tuple[int, int]:
        edges = pc.extract_regex(sample, pattern(mark)).drop_null()
        # "a b 0,5" also splits at its comma, but into names that the other end never has.
        shared = pc.is_in(edges.field("source"), edges.field("target"))
        spaced = cells.matches(edges.field("source"), r'[^("].*\s.*').all() and mark == ","
        return len(edges), -(bool(spaced) and not np.any(shared))

    return pattern(max(_SEPARATORS, key=fit))


def _is_title(edges: Any, line: tuple[int, str]) -> bool:
    """Whether one of the first lines names no node, and looks unlike the edges below it."""
    (at, text), below = line, edges[line[0] + 1 :].drop_null()
    words = pa.array([text, *re.split(r'[\s,;|"]+', text), *(edges[at].as_py() or {}).values()])
    words = words.filter(pc.not_equal(words, ""))
    if text.endswith("}") or not len(below):
        return False
    if not edges[at].is_valid:  # A title may hold a year, which may be a node too.
        words = words.filter(pa.array(~cells.matches(words, r"\d+") | text[0].isdigit()))
    if any(pc.any(pc.is_in(below.field(end), words)).as_py() for end in ("source", "target")):
        return False
    if not edges[at].is_valid or _HEADER.fullmatch(text):
        return True
    usual = {"source": r"-?\d+", "target": r"-?\d+", "rest": ".+"}
    return any(
        cells.matches(below.field(name), form).all() and not re.fullmatch(form, value)
        for (name, form), value in zip(usual.items(), edges[at].as_py().values(), strict=True)
    )


def _weights(rest: pa.Array, attribute: str | None, is_required: bool) -> np.ndarray:
    if attribute is None:
        return np.ones(len(rest))
    quoted = rf"""(?i)['"]{re.escape(attribute)}['"]\s*:\s*(?:np\.\w+\()?(?P<value>[^,)}}]*)"""
    values = pc.extract_regex(rest, quoted)
    if is_required and values.null_count == len(rest) and attribute.lower() != "weight":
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


def _both_ways(matrix: sparse.csr_array, ids: np.ndarray, is_weighted: bool) -> sparse.csr_array:
    """An edge that is listed in both directions is one edge."""
    both = matrix.maximum(matrix.T)
    tails, heads = (both - matrix).multiply(matrix).nonzero()
    if len(tails) and is_weighted:
        tail, head = ids[[tails[0], heads[0]]].tolist()
        raise InputError(
            f"it lists {tail!r} to {head!r} and the way back with different weights. "
            "If its edges have directions, pass directed=True or --directed."
        )
    return both
