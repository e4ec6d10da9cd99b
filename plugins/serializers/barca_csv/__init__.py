"""Writes tables as CSV, for steps and sinks that ask for it."""

from barca_core.plugin import FormatTrait, Provider, hookimpl


@hookimpl
def barca_serializers() -> list[Provider]:
    traits = (FormatTrait.DATA_ONLY, FormatTrait.TABLES)
    return [Provider("csv", "barca_csv.serializer:CsvSerializer", priority=0, traits=traits)]
