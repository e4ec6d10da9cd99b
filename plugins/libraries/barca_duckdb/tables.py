"""DuckDB's relations. This is imported wherever DuckDB is, so what needs pyarrow is imported only when it is used."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from barca_core.model.results import Shape
from barca_core.plugin.parquet import ParquetInput, ParquetOutput
from barca_core.plugin.tables import TableType, table_shape


class DuckDBRelations(TableType):
    """The type of table for DuckDB's relations. Inputs are on the default connection, so that they can be joined."""

    table_class = duckdb.DuckDBPyRelation
    requires = duckdb, "1.1"
    lazy = True
    infers_dates = True

    def to_arrow(self, table: Any) -> Any:
        from barca_duckdb.maps import with_valid_maps

        rows = with_valid_maps(table.to_arrow_table())
        # A sum of integers is a HUGEINT, which Arrow holds as a decimal.
        for position in (position for position, kind in enumerate(table.types) if kind.id == "hugeint"):
            with suppress(ValueError):
                rows = rows.set_column(position, rows.column_names[position], rows[position].cast("int64"))
        return rows

    def from_arrow(self, table: Any) -> Any:
        return duckdb.from_arrow(table)

    def from_dataset(self, dataset: Any) -> Any:
        return duckdb.from_arrow(dataset)

    def shape(self, table: Any) -> Shape:
        return table_shape(None, zip(table.columns, table.types, strict=True))

    @contextmanager
    def during_step(self, inputs: Mapping[str, Any]) -> Iterator[None]:
        """Make each relation a view, named after its parameter."""
        try:
            for name, relation in inputs.items():
                duckdb.register(name, relation)
            yield
        finally:
            self.end_step()
            for name in inputs:
                # The step may have closed the connection.
                with suppress(duckdb.Error):
                    duckdb.unregister(name)

    def end_step(self) -> None:
        """A result left half read on the default connection would refuse the next step's queries."""
        # The versions that lack `abort` drop such a result themselves.
        if hasattr(duckdb.DuckDBPyConnection, "abort"):
            with suppress(duckdb.Error):
                duckdb.default_connection().abort()

    def write_parquet(self, table: Any, output: ParquetOutput) -> None:
        from barca_duckdb import parquet

        parquet.write(table, output)

    def read_parquet(self, source: ParquetInput) -> Any:
        from barca_duckdb import parquet

        return parquet.scan(source) if source.scannable else None
