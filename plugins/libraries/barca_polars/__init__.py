"""What barca knows about polars."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("polars", "barca_polars", ("polars",), priority=0)]


@hookimpl
def barca_tables() -> list[Provider]:
    return [
        Provider("polars", "barca_polars.tables:PolarsFrames", ("polars.DataFrame",), priority=0),
        Provider("polars_lazy", "barca_polars.tables:PolarsLazyFrames", ("polars.LazyFrame",), priority=0),
    ]
