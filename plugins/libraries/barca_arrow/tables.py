"""Arrow's tables, through which all others are converted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from barca_arrow.values import VALUES, shown_cells
from barca_core.plugin import Unfit
from barca_core.plugin.parquet import ParquetOutput
from barca_core.plugin.tables import CommonTableType, KeyValues

_EXTENSION = b"ARROW:extension:name"
_ROW = "\0row"


class ArrowTables(CommonTableType):
    """The type of table for `pyarrow.Table`. barca depends on pyarrow, so its package states the oldest version."""

    table_class = pa.Table
    infers_dates = True

    def to_arrow(self, table: Any) -> Any:
        return table

    def from_arrow(self, table: Any) -> Any:
        return table

    def parts(self, table: Any) -> tuple[Any, ...] | None:
        return VALUES.parts(table)

    def rows(self, table: Any, limit: int | None) -> list[dict[Any, Any]]:
        names, start = table.column_names, table[:limit]
        rows = zip(*map(shown_cells, start.columns), strict=True) if names else [()] * len(start)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def with_texts(self, table: Any, texts_of: Callable[[str, Any, Any], list[str | None] | None]) -> Any:
        for position, field in enumerate(table.schema):
            name = getattr(field.type, "extension_name", "") or (field.metadata or {}).get(_EXTENSION, b"").decode()
            if name and (texts := texts_of(name, field, table.column(position))) is not None:
                table = table.set_column(position, field.name, pa.array(texts, pa.string()))
        return table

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
