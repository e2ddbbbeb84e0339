"""Tables and arrays on disk. A file appears whole or not at all, and none holds code."""

import contextlib
import csv
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxvps.errors import InputError

PathLike = str | os.PathLike[str]
Table = dict[str, np.ndarray]

_FORMULA = re.compile(r"[=+\-@\t\r](?![\d.]+([eE][+-]?\d+)?$)")


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which replaces `path` if the block succeeds."""
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def table_rows(table: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
    """The rows of a table, with text that a spreadsheet would run as a formula disarmed."""
    columns = []
    for column in map(np.asarray, table.values()):
        cells = column.tolist()
        if column.dtype.kind in "UO":
            cells = [f"'{cell}" if _FORMULA.match(str(cell)) else cell for cell in cells]
        columns.append(cells)
    return zip(*columns, strict=True)


def write_table(path: Path, table: Mapping[str, Any]) -> None:
    """Writes named columns of equal length as CSV."""
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table)
        writer.writerows(table_rows(table))


def read_table(path: Path, max_rows: int | None = None) -> Table:
    """Reads a table that `write_table` wrote. Each column gets the narrowest type that fits."""
    from pyarrow import csv as arrow_csv

    # A kill in mid-append leaves half a row at the end.
    options = arrow_csv.ParseOptions(invalid_row_handler=lambda row: "skip")
    numbers = arrow_csv.ConvertOptions(null_values=[])  # Reads "nan" as a float.
    table = arrow_csv.read_csv(path, parse_options=options, convert_options=numbers)
    return {name: table[name].to_numpy()[:max_rows] for name in table.column_names}


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}/")
        else:
            yield prefix + name, np.asarray(value)


def save_arrays(path: Path, tree: Mapping[str, Any]) -> None:
    """Writes nested dicts of arrays, such as a network's parameters, as one .npz file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **dict(_flatten(tree)))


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
                branch[name] = array
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read the arrays in {path}: {error}") from error
    return tree
