"""Tables and arrays on disk. A file appears whole or not at all, and none holds code."""

import ast
import contextlib
import csv
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.errors import InputError, RunStopped

PathLike = str | os.PathLike[str]
Table = dict[str, np.ndarray]

_LITERALS = ":literals"
_FORMULA = re.compile(r"[=+\-@\t\r](?![\d.]+([eE][+-]?\d+)?$)")


@contextlib.contextmanager
def disk_errors(verb: str, path: Path) -> Iterator[None]:
    """For a block that only uses the disk. An `OSError` from a user's code must stay their own."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise RunStopped(f"cannot {verb} {path}: {reason}. Mend that and run again.") from error


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which replaces `path` if the block succeeds."""
    partial = path.with_name(f".partial-{path.name}")
    with disk_errors("write to", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def table_rows(table: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
    """The rows of a table, with text that a spreadsheet would run as a formula disarmed."""
    columns = []
    for column in map(np.asarray, table.values()):
        cells = column.tolist()
        if column.dtype.kind in "UO":
            cells = [f"'{cell}" if _FORMULA.match(str(cell)) else cell for cell in cells]
        columns.append(cells)
    return zip(*columns, strict=True)


def table_text(table: Mapping[str, Any], *, header: bool = True) -> str:
    """Named columns of equal length as CSV."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([table] if header else [])
    writer.writerows(table_rows(table))
    return text.getvalue()


def write_table(path: Path, table: Mapping[str, Any]) -> None:
    write_text(path, table_text(table))


def read_table(path: Path, *numbers: str) -> Table:
    """Reads a CSV in which the columns `numbers` must be numeric. Each gets its narrowest type."""
    from pyarrow import csv as arrow_csv

    # A kill in mid-append leaves half a row at the end.
    options = arrow_csv.ParseOptions(invalid_row_handler=lambda row: "skip")
    blanks = arrow_csv.ConvertOptions(null_values=[""])  # "nan" is a float, as a blank becomes.
    try:
        read = arrow_csv.read_csv(path, parse_options=options, convert_options=blanks)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the table in {path}: {error}") from error
    table = {name: read[name].to_numpy() for name in read.column_names}
    for name in numbers:
        if name not in table or table[name].dtype.kind not in "if":
            raise InputError(f"{path} has been changed: it has no column of numbers named {name}.")
    return table


def join_tables(parts: Sequence[Table]) -> Table:
    """One below the other. A column that only later parts have is NaN before them."""
    names = dict.fromkeys(name for part in reversed(parts) for name in part)
    gaps = [np.full(len(next(iter(part.values()))), np.nan) for part in parts]
    return {
        name: np.concatenate([part.get(name, gap) for part, gap in zip(parts, gaps, strict=True)])
        for name in names
    }


def save_table(path: Path, table: Table) -> None:
    """Writes a CSV, and beside it an .npz that stays exact when a spreadsheet saves the CSV."""
    write_table(path, table)
    save_arrays(path.with_suffix(".npz"), table)


def load_table(path: Path, *order: str) -> Table:
    """What `save_table` wrote. Format 1 has only the CSV, which is sorted back into `order`."""
    if path.with_suffix(".npz").exists():
        return load_columns(path.with_suffix(".npz"))
    table = read_table(path, *order)
    rows = np.lexsort([table[name] for name in reversed(order)])
    return {name: cells[rows] for name, cells in table.items()}


def load_columns(path: Path) -> Table:
    """A table that `save_arrays` wrote. A slash in a column's name is only a slash."""
    return dict(_flatten(load_arrays(path)))


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}/")
        else:
            yield prefix + name, np.asarray(value)


def save_arrays(path: Path, tree: Mapping[str, Any]) -> None:
    """Writes nested dicts of arrays, such as a network's parameters, as one .npz file."""
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **dict(map(_without_objects, _flatten(tree))))


def _without_objects(entry: tuple[str, np.ndarray]) -> tuple[str, Any]:
    """Names such as a graph's nodes go as lines of Python literals. Other objects go as text."""

    def plain(name: Any) -> Any:
        name = name.item() if isinstance(name, np.generic) else name
        if isinstance(name, dict):
            return {plain(key): plain(part) for key, part in name.items()}
        if isinstance(name, tuple):
            return tuple(map(plain, name))
        is_literal = type(name) in (str, int, bool) or (type(name) is float and np.isfinite(name))
        return name if is_literal else str(name)

    key, array = entry
    if array.dtype != object:
        return entry
    lines = "\n".join(repr(plain(name)) for name in array.tolist())
    return key + _LITERALS, np.frombuffer(lines.encode(), np.uint8)


def load_arrays(path: Path) -> dict[str, Any]:
    """Reads the nested dicts that `save_arrays` wrote."""
    tree: dict[str, Any] = {}
    try:
        with np.load(path, allow_pickle=False) as archive:
            for key, array in archive.items():
                *parents, name = key.split("/")
                branch = tree
                for parent in parents:
                    branch = branch.setdefault(parent, {})
                if name.endswith(_LITERALS):
                    lines = array.tobytes().decode().split("\n")
                    array = np.fromiter(map(ast.literal_eval, lines), object)
                branch[name.removesuffix(_LITERALS)] = array
    except (OSError, ValueError, SyntaxError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read the arrays in {path}: {error}") from error
    return tree
