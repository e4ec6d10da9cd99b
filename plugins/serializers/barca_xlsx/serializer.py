"""A workbook with one sheet, which has a header and a row for each of the table's."""

from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

from barca_core.plugin import Options, Reader, Stored, Unfit, read_options
from barca_core.plugin.serializers import BaseSerializer
from barca_core.plugin.tables import TableType

_MOST_ROWS, _MOST_COLUMNS = 1_048_575, 16_384


class XlsxSerializer(BaseSerializer):
    """Writes any type of table for people to open, and reads it as Arrow."""

    extension = "xlsx"

    def __init__(self, options: Options) -> None:
        read_options("xlsx", options)

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        from barca_xlsx.workbook import write_workbook

        if not forced:
            raise Unfit("a workbook keeps few types")
        if not (table_type := self.libraries.type_of(value)):
            raise Unfit("a workbook holds only tables")
        names, count, rows = _contents(table_type, value)
        if count > _MOST_ROWS or len(names) > _MOST_COLUMNS:
            raise Unfit(
                f"a sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns, "
                f"and this table has {count:,} and {len(names):,}"
            )
        write_workbook(file, names, count, rows)

    def load(self, stored: Stored, reader: Reader) -> Any:
        import pyarrow as pa

        from barca_xlsx.workbook import read_workbook

        def array(cells: list[Any]) -> Any:
            try:
                return pa.array(cells)
            except pa.ArrowException:
                return pa.array([None if cell is None else str(cell) for cell in cells])

        names, *rows = read_workbook(stored.path)
        return pa.Table.from_arrays([array([row[at] for row in rows]) for at in range(len(names))], names)


def _contents(table_type: TableType, table: Any) -> tuple[list[str], int, Iterable[Sequence[Any]]]:
    """The names of the columns, the number of rows, and the rows."""
    try:
        arrow = table_type.to_arrow(table)
    except Unfit:
        # A sheet may mix types in a column, as with a row of totals.
        rows = table_type.rows(table, None)
        return [str(name) for name in (rows[0] if rows else ())], len(rows), (list(row.values()) for row in rows)
    batches = (zip(*map(_cells, batch.columns), strict=True) for batch in arrow.to_batches(max_chunksize=10_000))
    return arrow.column_names, len(arrow), (row for batch in batches for row in batch)


def _cells(column: Any) -> Any:
    import pyarrow as pa

    # Otherwise 0.1 would be shown as 0.100000001.
    return (column.cast(pa.string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column).to_pylist()
