"""What barca knows about Arrow."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("arrow", "barca_arrow", ("pyarrow",), priority=0)]


@hookimpl
def barca_tables() -> list[Provider]:
    return [Provider("arrow", "barca_arrow.tables:Tables", ("pyarrow.Table",), priority=0)]
