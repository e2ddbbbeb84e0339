"""The columns of a log that Arrow holds: a Parquet file, or a pandas or Polars frame."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxvps.envs.files import log_cells as cells
from jaxvps.envs.files.log_archives import require_size
from jaxvps.envs.files.log_columns import SPARE, Columns, find_columns
from jaxvps.errors import InputError

_MOST_ROWS = 200_000_000  # Repeated values take almost no room in a file.


def read_parquet(path: Path, named: Columns) -> dict[str, Any]:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            about, header = file.metadata, file.schema_arrow.names
            require_size(
                sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
            )
            if about.num_rows > _MOST_ROWS:
                raise InputError(f"it is over the limit of {_MOST_ROWS:,} rows.")
            headers = {role: header[at] for role, at in find_columns(header, named).items()}
            return _columns(file.read([*dict.fromkeys(headers.values())]), headers)
    except pa.ArrowException as error:
        raise InputError(f"it is not a whole Parquet file: {error}") from error


def read_frame(frame: Any, named: Columns) -> dict[str, Any]:
    if hasattr(frame, "iloc"):
        return _of_pandas(frame, named)
    try:
        table = pa.table(frame.collect() if hasattr(frame, "collect") else frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"Arrow cannot take it: {error}") from error
    return _columns(table, find_columns(table.column_names, named))


def _of_pandas(frame: Any, named: Columns) -> dict[str, Any]:
    """Only the columns that are needed, since any other may hold what Arrow refuses."""

    def converted(column: Any) -> Any:
        with contextlib.suppress(pa.ArrowException):
            return pa.array(column)
        return pa.array(column.astype("string"))

    if frame.index.name is None and frame.index.dtype.kind in "Mm":
        frame = frame.rename_axis("when")
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    places = find_columns(list(map(str, frame.columns)), named)
    table = pa.table({role: converted(frame.iloc[:, at]) for role, at in places.items()})
    return _columns(table, {role: role for role in places})


def _columns(table: pa.Table, places: dict[str, Any]) -> dict[str, Any]:
    require_size(table.nbytes)
    if not len(table):
        raise InputError("it holds no transitions.")
    columns = {role: _column(table[place], role) for role, place in places.items()}
    return {role: column for role, column in columns.items() if column is not None}


def _column(column: Any, role: str) -> Any:
    """Text stays Arrow's, with blanks for nulls as in a CSV. Numbers become NumPy's."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    is_number = pa.types.is_primitive(kind) and not pa.types.is_time(kind)
    if role.startswith(SPARE) and (pa.types.is_nested(kind) or pa.types.is_temporal(kind)):
        return None
    if is_number and not column.null_count:
        return column.cast(kind).to_numpy()
    if hasattr(kind, "value_type") and not column.null_count:  # A list in each row.
        lengths = np.array(pc.list_value_length(column))
        cells.refuse_cells(lengths != lengths[0], column, f"has a {role} of another length: {{}}")
        values = _column(pc.list_flatten(column), role)
        if not cells.is_text(values):
            return values.reshape(len(column), lengths[0], *values.shape[1:])
    if pa.types.is_dictionary(column.type):  # Polars has a kind that Arrow cannot cast at once.
        column = pa.chunked_array(
            [chunk.dictionary.cast(pa.string()).take(chunk.indices) for chunk in column.chunks]
        )
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_fixed_size_binary(kind):  # A UUID.
        return pa.array(["" if value is None else str(value) for value in column.to_pylist()])
    try:
        return pc.fill_null(column.cast(pa.string()), "")
    except pa.ArrowException as error:
        raise InputError(f"the column {role!r} holds {kind}, not numbers or text.") from error
