"""A CSV log as people save it, read into columns of text.

Arrow reads a regular file, in which each line under the header is one transition. Any other goes
through `log_rows`, which is several times slower.
"""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from jaxvps.core.memory import require_memory
from jaxvps.envs.files.log_cells import BadCell, distinct, matches
from jaxvps.envs.files.log_columns import COORDINATE, SPARE, Columns, candidates
from jaxvps.envs.files.log_rows import MOST_TITLES, SEPARATORS, TOTAL, Header, transitions
from jaxvps.errors import InputError

_BLOCK_BYTES, _BATCH_ROWS = 2**22, 2**9
_ROW_BYTES = 60  # At the peak of reading, for three columns of short ids.


@contextlib.contextmanager
def open_csv(path: Path, named: Columns) -> Iterator[dict[str, Any]]:
    """Yields the columns by role. A cell that the block finds bad is reported with its line."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        header = _find_header(path, named)
        yield _read_regular(path, header) or _read_rows(path, header)
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text. Save it as CSV UTF-8.") from error
    except BadCell as bad:
        line, *_ = next(itertools.islice(transitions(path, header), bad.row, None))
        raise InputError(f"line {line} {bad.fault}.") from bad
    finally:
        csv.field_size_limit(limit)


def _find_header(path: Path, named: Columns) -> Header:
    """The line and separator that name the most columns."""
    with path.open(encoding="utf-8-sig") as file:
        lines = [*filter(None, (file.readline(100_000) for _ in range(MOST_TITLES)))]
    readings = []
    for start, separator in itertools.product(range(len(lines)), SEPARATORS):
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        if "".join(cells := next(reader)).strip():
            readings.append((cells, start + reader.line_num, separator))
    if not readings:
        raise InputError("it is empty.")
    return Header(*max(readings, key=lambda reading: len(candidates(reading[0], named))), named)


def _read_regular(path: Path, header: Header) -> dict[str, Any] | None:
    """The columns as Arrow reads them, or None if the file is not regular."""
    lines, quoted, spaced, last = 0, False, False, b""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline():
            lines, last = lines + block.count(b"\n"), block
            quoted |= b'"' in block
            spaced |= quoted and b' "' in block  # Arrow takes a quote after a space for text.
    spare_bytes = path.stat().st_size * any(role.startswith(SPARE) for role in header.roles)
    require_memory(
        _ROW_BYTES * lines + spare_bytes, f"reading {lines:,} rows", "Pass a part.", on_host=True
    )
    if spaced or TOTAL.search(last.rstrip(b',;|\t\r\n "')[-200:].decode(errors="ignore")):
        return None
    repeating = pa.dictionary(pa.int32(), pa.string())
    varied: tuple[str, ...] = ("time", "reward", SPARE, "episode")
    if any(f"state{COORDINATE}" in role for role in header.roles):
        varied += ("state", "next_state")
    types = {
        str(at): pa.string() if role.startswith(varied) else repeating
        for role, at in header.positions.items()
    }
    names = list(map(str, range(len(header.cells))))
    try:
        table = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(
                block_size=_BLOCK_BYTES, skip_rows=header.line, column_names=names
            ),
            arrow_csv.ParseOptions(delimiter=header.separator),
            arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
        ).unify_dictionaries()
    except pa.ArrowInvalid:
        return None
    if not table or (quoted and header.line + len(table) != lines + (not last.endswith(b"\n"))):
        return None
    columns = {role: table[str(at)] for role, at in header.positions.items()}
    for role in {"state", "action"} & columns.keys():
        # A click-stream may well have a page called user.
        above = header.cells if "action" in columns else [header.cells[header.positions[role]]]
        headings = "|".join(re.sub(r"\W", ".", cell.strip()) for cell in above if cell.strip())
        values = distinct(columns[role])[0] if columns[role].type == repeating else columns[role]
        if matches(values, rf"[-=]*|\W*({headings})s?\W*").any():
            return None
    return columns


def _read_rows(path: Path, header: Header) -> dict[str, Any]:
    """The columns, and as "file" which of several joined files each row is from."""
    rows, batches = transitions(path, header), []
    while batch := list(itertools.islice(rows, _BATCH_ROWS)):
        _, files, cells = zip(*batch, strict=True)
        texts = (pa.array(column, pa.string()) for column in zip(*cells, strict=True))
        batches.append([pa.array(files, pa.int32()), *texts])
    if not batches:
        raise InputError("it holds no transitions.")
    file, *columns = map(pa.chunked_array, zip(*batches, strict=True))
    return dict(zip(header.roles, columns, strict=True)) | {"file": np.array(file)}
