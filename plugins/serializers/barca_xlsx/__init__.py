"""Writes tables as Excel workbooks, for steps and sinks that ask for it."""

from barca_core.plugin import FormatTrait, Provider, hookimpl


@hookimpl
def barca_serializers() -> list[Provider]:
    traits = (FormatTrait.DATA_ONLY, FormatTrait.TABLES)
    return [Provider("xlsx", "barca_xlsx.serializer:XlsxSerializer", priority=0, traits=traits)]
