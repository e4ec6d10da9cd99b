"""pandas' data frames."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa

from barca_core.model.results import Shape
from barca_core.plugin import Unfit
from barca_core.plugin.parquet import ParquetInput, ParquetOutput
from barca_core.plugin.tables import CsvLines, TableType, check_flat, table_shape
from barca_pandas import parquet
from barca_pandas.values import column_cells


class PandasFrames(TableType):
    """The type of table for `pandas.DataFrame`. To other libraries its index is columns, unless it only counts rows."""

    table_class = pd.DataFrame
    requires = pd, "2.1"

    def to_arrow(self, table: Any) -> Any:
        columns = [*((str(name), column) for name, column in table.items()), *_index_columns(table)]
        try:
            arrays = [pa.array(column, from_pandas=True) for _, column in columns]
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            raise Unfit(str(error)) from None
        return pa.Table.from_arrays(arrays, [name for name, _ in columns])

    def from_arrow(self, table: Any) -> Any:
        table = _with_signed_codes(table)
        # Left to itself, pyarrow makes floats of integers with nulls.
        integers = [
            (name, column)
            for name, column in zip(table.column_names, table.columns, strict=True)
            if pa.types.is_integer(column.type)
        ]
        nullable = {
            column.type: pd.api.types.pandas_dtype(str(column.type).replace("u", "U").replace("int", "Int"))
            for _, column in integers
            if column.null_count
        }
        frame = table.to_pandas(types_mapper=nullable.get, integer_object_nulls=True)
        whole = {name for name, column in integers} - {name for name, column in integers if column.null_count}
        for position, (name, dtype) in enumerate(frame.dtypes.items()):
            if name in whole and dtype in nullable.values():
                frame.isetitem(position, frame.iloc[:, position].astype(dtype.numpy_dtype))
            elif isinstance(dtype, pd.CategoricalDtype | pd.DatetimeTZDtype):
                # These may share Arrow's memory, which is read-only.
                frame.isetitem(position, frame.iloc[:, position].copy())
        return frame

    def parts(self, table: Any) -> tuple[Any, ...]:
        return table.columns, table.index, table.attrs, [column_cells(column) for _, column in table.items()]

    def shape(self, table: Any) -> Shape:
        return table_shape(len(table), zip(table.columns, table.dtypes, strict=True))

    def rows(self, table: Any, limit: int | None) -> list[dict[Any, Any]]:
        # Through Arrow, dicts in a column would gain each other's keys.
        frame = table.iloc[:limit]
        # A level that is named like a column gives way to it.
        levels = [(name, level) for name, level in _index_columns(frame) if level.name not in frame.columns]
        columns = [*frame.items(), *levels]
        names = [name for name, _ in columns]
        rows = zip(*(cells for _, cells in columns), strict=True) if columns else [()] * len(frame)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def cells(self, table: Any, column: str) -> list[Any] | None:
        if column in table.columns:
            return list(table[column].to_list())
        return table.index.get_level_values(column).to_list() if column in table.index.names else None

    def take(self, table: Any, groups: Iterable[list[int]]) -> list[Any]:
        # Row numbers would make a key's result depend on the batch that it ran in.
        numbered = table.index.names == [None] and table.index.dtype.kind in "iu"
        return [table.take(rows).reset_index(drop=True) if numbered else table.take(rows) for rows in groups]

    def write_parquet(self, table: Any, output: ParquetOutput) -> None:
        parquet.write(table, output)

    def read_parquet(self, source: ParquetInput) -> Any:
        return parquet.read(source)

    def write_csv(self, table: Any, file: BinaryIO) -> None:
        named = [name for name in table.index.names if name is not None and name not in table.columns]
        frame = table.reset_index(named) if named else table
        check_flat(len(frame.columns), nested=frame.columns.nlevels > 1)
        frame.to_csv(CsvLines(file), index=False, lineterminator=CsvLines.terminator)


def _index_columns(frame: Any) -> list[tuple[str, Any]]:
    columns = []
    for position, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(position)
        # Row numbers are no data.
        if name is not None or (level.dtype.kind not in "iu" and len(level)):
            taken = name is None or name in frame.columns
            columns.append((f"__index_level_{position}__" if taken else str(name), level))
    return columns


def _with_signed_codes(table: Any) -> Any:
    """pyarrow 21 makes no categorical of a dictionary with unsigned indices, which polars and DuckDB give."""
    for position, field in enumerate(table.schema):
        if pa.types.is_dictionary(kind := field.type) and pa.types.is_unsigned_integer(kind.index_type):
            signed = pa.dictionary(pa.int64(), kind.value_type, kind.ordered)
            table = table.set_column(position, field.name, table.column(position).cast(signed))
    return table
