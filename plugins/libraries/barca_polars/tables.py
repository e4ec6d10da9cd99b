"""polars' frames, eager and lazy."""

from collections.abc import Iterable
from typing import Any, BinaryIO, ClassVar

import polars as pl

from barca_core.model.results import Shape
from barca_core.plugin import Unfit
from barca_core.plugin.parquet import ParquetInput, ParquetOutput
from barca_core.plugin.tables import TableType, check_flat, table_shape
from barca_polars import parquet
from barca_polars.dtypes import as_decimals, is_foreign, without_foreign


class PolarsFrames(TableType):
    """The type of table for `polars.DataFrame`."""

    table_class: ClassVar[type] = pl.DataFrame
    requires = pl, "1.12"

    def to_arrow(self, table: Any) -> Any:
        if objects := [name for name, dtype in table.schema.items() if dtype == pl.Object]:
            raise Unfit(f"column '{objects[0]}' holds Python objects")
        return as_decimals(table).to_arrow()

    def from_arrow(self, table: Any) -> Any:
        return pl.from_arrow(without_foreign(table))

    def parts(self, table: Any) -> tuple[Any, ...]:
        return table.shape, table.get_columns()

    def shape(self, table: Any) -> Shape:
        return table_shape(None if self.lazy else len(table), table.collect_schema().items())

    def rows(self, table: Any, limit: int | None) -> list[dict[Any, Any]]:
        return list(table[:limit].to_dicts())

    def cells(self, table: Any, column: str) -> list[Any] | None:
        return table[column].to_list() if column in table.columns else None

    def take(self, table: Any, groups: Iterable[list[int]]) -> list[Any]:
        return [table[positions] if positions else table[:0] for positions in groups]

    def write_parquet(self, table: Any, output: ParquetOutput) -> None:
        parquet.write(table, output)

    def read_parquet(self, source: ParquetInput) -> Any:
        frame = parquet.scan(source)
        return frame if frame is None or self.lazy else frame.collect()

    def write_csv(self, table: Any, file: BinaryIO) -> None:
        check_flat(table.width, nested=any(dtype.is_nested() for dtype in table.dtypes))
        try:
            table.write_csv(file)
        except pl.exceptions.PolarsError as error:
            raise Unfit(str(error)) from None


class PolarsLazyFrames(PolarsFrames):
    """The type of table for `polars.LazyFrame`."""

    table_class = pl.LazyFrame
    lazy = True

    def to_arrow(self, table: Any) -> Any:
        return super().to_arrow(table.collect())

    def from_arrow(self, table: Any) -> Any:
        return super().from_arrow(table).lazy()

    def from_sibling(self, table: Any) -> Any:
        return table.lazy() if isinstance(table, pl.DataFrame) else None

    def from_dataset(self, dataset: Any) -> Any:
        if any(map(is_foreign, dataset.schema)):
            return super().from_dataset(dataset)
        return pl.scan_pyarrow_dataset(dataset)

    def collect(self, table: Any) -> Any:
        return table.collect()

    def reduce(self, table: Any) -> tuple[Any, ...]:
        return pl.DataFrame.lazy, (table.collect(),)
