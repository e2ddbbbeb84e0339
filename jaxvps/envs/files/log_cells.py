"""The cells of a log's column as ids, numbers or truths. A column is Arrow text, or NumPy."""

import contextlib
import logging
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxvps.errors import InputError

logger = logging.getLogger(__name__)

_NUMBER = r"-?(0|[1-9]\d*)(\.\d*)?(e[+-]\d+)?"
# What programs write for no value. Among words, only `_NEVER_A_NAME` is sure to be that.
_NEVER_A_NAME = r"|#(n/a|[a-z/0]+[!?])|<na>"
_MISSING = _NEVER_A_NAME + r"|[-?]|[-+]?(nan(\(\w+\))?|inf)|n/?a|null|nil|none|undefined|\\n"
_THE_END = r"\W*(end|terminal|terminated|done)\W*"
_ROUNDED = r"-?\d(\.\d{1,9})?e\+1[1-5]|-?\d(\.\d{1,16})?e\+(1[6-9]|[2-9]\d)"
TRUE, FALSE = r"1([.,]0+)?(e\+0+)?|true|yes|t|y", r"|0([.,]0+)?(e\+0+)?|false|no|f|n"


class BadCell(InputError):
    """A fault in one row, which a text reader restates with the row's line."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(f"row {row} {fault}.")
        self.row, self.fault = row, fault


def refuse_cells(wrong: np.ndarray, column: Any, fault: str) -> None:
    """Raises for the first row that is `wrong`. Its cell fills the braces in `fault`."""
    if wrong.any():
        row = int(wrong.argmax())
        raise BadCell(row, fault.format(repr(str(column[row]).strip()[:100])))


def is_text(column: Any) -> bool:
    return not isinstance(column, np.ndarray)


def distinct(column: Any) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct values, and which of them each row has. Hashing beats sorting here."""
    encoded = pc.dictionary_encode(column)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    values = encoded.dictionary
    return pc.utf8_trim_whitespace(values) if is_text(column) else values, np.array(encoded.indices)


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(values.cast(pa.string()), f"(?i)^({pattern})$"))


def truths(column: Any, name: str | None = None) -> np.ndarray:
    """[T]: where a column says yes. Given its `name`, every other cell must say no."""
    values, rows = distinct(column)
    if name and (unclear := ~matches(values, f"{TRUE}|{FALSE}")).any():
        refuse_cells(unclear[rows], column, f"has {{}} for {name}, not true, false, 1 or 0")
    return matches(values, TRUE)[rows]


def numbers(column: Any, blank: float = np.nan, whole: bool = False) -> np.ndarray:
    """[T]: numbers with a decimal point or comma, and NaN for the rest.

    1,250 is read as the column's other cells show, or as 1250 if it must be `whole`.
    """
    if not is_text(column):
        return column.astype(np.float64)
    if not whole:
        with contextlib.suppress(pa.ArrowInvalid):
            return np.array(column.cast(pa.float64()))
    values, rows = distinct(column)
    texts = [text or str(blank) for text in values.to_pylist()]
    point, comma = (np.array([_number(text, *marks) for text in texts]) for marks in (".,", ",."))
    if np.isnan(point).any() != np.isnan(comma).any():
        return (comma if np.isnan(point).any() else point)[rows]
    if whole and not matches(values, r".*\..*").all():
        return np.fmax(point, comma)[rows]
    # Of two readings, the smaller takes the mark for a decimal one, which only a point surely is.
    either = np.abs(comma) < np.abs(point)
    return np.where(either, np.nan, np.where(np.isnan(point), comma, point))[rows]


def _number(text: str, decimal: str, group: str) -> float:
    text = text.replace("\N{MINUS SIGN}", "-")
    if grouped := re.match(rf"[-+]?[1-9]\d{{0,2}}([{group}\s']\d{{3}})+(?!\d)", text):
        text = re.sub(r"[^-\d]", "", grouped[0]) + text[grouped.end() :]
    try:
        number = np.nan if group in text else float(text.replace(decimal, ".").removesuffix("%"))
    except ValueError:
        return np.nan
    return number / 100 if text.endswith("%") else number


def without_placeholders(states: Any, next_states: Any, terminated: np.ndarray) -> Any:
    """Next states, with the state itself where a termination leaves them blank, None or END."""
    if not is_text(next_states):
        if next_states.dtype.kind != "f" or is_text(states):
            return next_states
        blank = np.isnan(next_states).reshape(len(states), -1).all(axis=1) & terminated
        return np.where(blank, states.T, next_states.T).T if blank.any() else next_states
    (values, rows), names = distinct(next_states), distinct(states)[0].cast(pa.string())
    placeholder = f"{_MISSING}|{_THE_END}" if matches(names, _NUMBER).all() else _MISSING
    if not (blank := matches(values, placeholder) & ~np.array(pc.is_in(values, names))).any():
        return next_states
    texts = (pc.cast(column, pa.string()) for column in (states, next_states))
    filled = pc.if_else(blank[rows] & terminated, *texts)
    nowhere = (blank & matches(values, "none|null|-?nan"))[rows] & ~terminated
    refuse_cells(nowhere, next_states, "has no next_state: it reads {}")
    return filled


def are_ids(column: Any, name: str) -> bool:
    """Whether a column holds names or whole numbers, as opposed to measurements."""
    if is_text(column):
        return True
    if column.dtype.kind != "f":
        return column.ndim == 1
    if not (finite := np.isfinite(column).reshape(len(column), -1).all(axis=1)).all():
        raise BadCell(int(finite.argmin()), f"has a {name} that is NaN or infinite")
    return column.ndim == 1 and bool((column == np.round(column)).all())


def numbered(*, must_repeat: bool = True, **columns: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """The ids in some columns, sorted, and each column as positions among them.

    If they `must_repeat`, fractions that hardly do are refused as measurements.
    """
    parts = [distinct(_exact(column, name)) for name, column in columns.items()]
    ends = np.cumsum([len(values) for values, _ in parts])[:-1]
    if any(map(is_text, columns.values())):
        texts = pa.concat_arrays([values.cast(pa.string()) for values, _ in parts])
        numeric = matches(texts, _NUMBER).sum() > (~matches(texts, _MISSING)).sum() / 2
        faults = {_MISSING if numeric else _NEVER_A_NAME: "has no NAME: it reads {}"}
        faults[_ROUNDED] = "has {} for NAME: an id that has lost digits. Save ids as text"
        for (name, column), (values, rows) in zip(columns.items(), parts, strict=True):
            for pattern, fault in faults.items():
                if (wrong := matches(values, pattern)).any():
                    refuse_cells(wrong[rows], column, fault.replace("NAME", name))
        ids = _read_ids(texts, len(parts[0][1]) if must_repeat else len(texts) * 2)
    else:
        arrays = [np.array(values) for values, _ in parts]
        kind = np.result_type(*arrays)
        if kind.kind == "f":  # NumPy's common type for int64 and uint64 would merge large ids.
            kind = np.dtype(np.int64 if min(map(np.min, arrays)) < 0 else np.uint64)
        ids = np.concatenate(arrays, dtype=kind, casting="unsafe")
    ids, positions = np.unique(ids, return_inverse=True)
    codes = np.split(positions.astype(np.int32), ends)
    return ids, [code[rows] for code, (_, rows) in zip(codes, parts, strict=True)]


def _exact(column: Any, name: str) -> Any:
    """Floats as integers, unless they are too large to tell neighbours apart."""
    if is_text(column) or column.dtype.kind != "f":
        return column
    fault = f"has {{}} for {name}: too large an id for {column.dtype}. Save ids as integers"
    refuse_cells(np.abs(column) >= 2.0 ** (np.finfo(column.dtype).nmant + 1), column, fault)
    return column.astype(np.int64)


def _read_ids(texts: pa.Array, num_rows: int) -> np.ndarray:
    """Text as whole numbers if all is, so that 10 sorts after 9. 7.0 is 7, and 007 is text."""
    whole = pc.replace_substring_regex(texts, r"^(0|-?[1-9]\d*)(\.0*|,0+)$", r"\1")
    # Where every id has a comma, as in 7,0, they may be pairs.
    if matches(whole, r"0|-?[1-9]\d{0,17}").all() and not matches(texts, ".*,.*").all():
        return np.array(whole.cast(pa.int64()))
    if matches(texts, _NUMBER).all():
        values = np.array(texts.cast(pa.float64()))
        if (values % 1 == 0).all() and np.abs(values).max() < 2**53:
            return values.astype(np.int64)
    spellings = pc.count_distinct(texts).as_py()
    if spellings > max(0.9 * num_rows, 100) and matches(texts, r".*\d[.,]\d{3}.*").mean() > 0.5:
        raise InputError(
            "it holds measurements that hardly ever repeat, and a CSV holds ids. Name a vector's "
            "columns, as in columns={'state': ['x', 'y']}, or save arrays in a .npz file."
        )
    if pc.count_distinct(pc.utf8_lower(texts)).as_py() < spellings:
        logger.warning("Some ids in the log differ only in letter case. They count as different.")
    doubled = np.array(pc.is_in(whole, texts)) & matches(texts, _NUMBER)
    return np.array(pc.utf8_normalize(pc.if_else(doubled, whole, texts), "NFC")).astype(str)
