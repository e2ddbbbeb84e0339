"""A result's table as a frame, through Arrow."""

from typing import Any


class HasTable:
    """For a result with a `table` of NumPy columns."""

    def to_arrow(self) -> Any:
        """The table for Arrow. Names that it has no one type for become text."""
        import pyarrow as pa

        def column(cells: Any) -> Any:
            try:
                return pa.array(cells.tolist() if cells.dtype == object else cells)
            except pa.ArrowException:
                return pa.array(map(str, cells))

        return pa.table({name: column(cells) for name, cells in self.table.items()})  # type: ignore[attr-defined]

    def to_pandas(self) -> Any:
        """The table as a pandas frame, which keeps every name as it is."""
        import pandas

        return pandas.DataFrame(self.table)  # type: ignore[attr-defined]

    def to_polars(self) -> Any:
        """The table as a Polars frame."""
        import polars

        return polars.from_arrow(self.to_arrow())
