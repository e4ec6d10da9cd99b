"""Stores tables as parquet."""

from barca_core.plugin import ANY_TABLE, FormatTrait, Provider, hookimpl


@hookimpl
def barca_serializers() -> list[Provider]:
    traits = (FormatTrait.DATA_ONLY, FormatTrait.TABLES, FormatTrait.READS_START)
    return [Provider("parquet", "barca_parquet.serializer:ParquetSerializer", (ANY_TABLE,), priority=0, traits=traits)]
