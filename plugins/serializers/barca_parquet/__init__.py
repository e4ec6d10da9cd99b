"""Stores tables as parquet."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_serializers() -> list[Provider]:
    claims = ("pandas.DataFrame", "polars.DataFrame", "polars.LazyFrame", "pyarrow.Table", "duckdb.DuckDBPyRelation")
    return [Provider("parquet", "barca_parquet.serializer:ParquetSerializer", claims, priority=0)]
