"""What barca knows about Arrow."""

from barca_core.plugin import COMMON_TABLE, Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("arrow", "barca_arrow", ("pyarrow",), priority=0)]


@hookimpl
def barca_tables() -> list[Provider]:
    tables = "barca_arrow.tables:ArrowTables"
    return [Provider("arrow", tables, ("pyarrow.Table",), priority=0), Provider(COMMON_TABLE, tables, priority=0)]
