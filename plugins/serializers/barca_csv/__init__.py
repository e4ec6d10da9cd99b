"""Writes tables as CSV, for steps and sinks that ask for it."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_serializers() -> list[Provider]:
    return [Provider("csv", "barca_csv.serializer:CsvSerializer", priority=0)]
