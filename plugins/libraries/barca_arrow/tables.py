"""Arrow's tables, through which all others are converted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from barca_arrow.values import VALUES
from barca_core.plugin import Unfit
from barca_core.plugin.parquet import ParquetOutput
from barca_core.plugin.tables import CommonTableType, KeyValues

_ROW = "\0row"


class ArrowTables(CommonTableType):
    """`pyarrow.Table`. barca itself depends on pyarrow, so its package states the oldest version."""

    table_class = pa.Table
    infers_dates = True

    def to_arrow(self, table: Any) -> Any:
        return table

    def from_arrow(self, table: Any) -> Any:
        return table

    def parts(self, table: Any) -> tuple[Any, ...] | None:
        return VALUES.parts(table)

    def write_parquet(self, table: Any, output: ParquetOutput) -> None:
        output.write_table(table)

    def from_rows(self, rows: Sequence[Mapping[Any, Any]]) -> Any:
        names = dict.fromkeys(name for row in rows for name in row)
        try:
            return pa.table({str(name): [row.get(name) for row in rows] for name in names})
        except (pa.ArrowException, OverflowError) as error:
            raise Unfit(str(error)) from None

    def keyed_dataset(self, sources: Sequence[Any], dimensions: Sequence[str], keys: Sequence[KeyValues]) -> Any:
        # Importing pyarrow.dataset takes longer than most steps.
        from barca_arrow.keyed_dataset import keyed_dataset

        return keyed_dataset(sources, dimensions, keys)

    def groups(self, table: Any, columns: Sequence[str], rest: Any) -> Iterator[tuple[KeyValues, Any]]:
        labels = table.select(columns).unify_dictionaries().append_column(_ROW, pa.arange(0, len(table)))
        grouped = labels.group_by(columns, use_threads=False).aggregate([(_ROW, "list")])
        cells = zip(*(grouped[name].to_pylist() for name in columns), strict=True)
        # Taking rows from a chunked table would join the chunks each time.
        rest = rest.combine_chunks()
        for row, positions in zip(cells, grouped[f"{_ROW}_list"], strict=True):
            yield row, rest.take(positions.values)
