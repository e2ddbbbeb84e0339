"""The columns of a log that Arrow holds: a Parquet file, or a pandas or Polars frame."""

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
    if hasattr(frame, "iloc"):  # In pandas, Arrow refuses a column of mixed objects.
        mixed = [name for name, column in frame.items() if _is_mixed(column)]
        frame = frame.astype(dict.fromkeys(mixed, "string"))
    try:
        table = pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"Arrow cannot take it: {error}") from error
    require_size(table.nbytes)
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index")])
    return _columns(table, find_columns(table.column_names, named))


def _is_mixed(column: Any) -> bool:
    from pandas.api.types import infer_dtype

    return infer_dtype(column) == "mixed-integer"


def _columns(table: pa.Table, places: dict[str, Any]) -> dict[str, Any]:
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
    try:
        return pc.fill_null(column.cast(pa.string()), "")
    except pa.ArrowException as error:
        raise InputError(f"the column {role!r} holds {kind}, not numbers or text.") from error
