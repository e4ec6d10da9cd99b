"""What barca knows about pandas."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("pandas", "barca_pandas", ("pandas",), priority=0)]


@hookimpl
def barca_tables() -> list[Provider]:
    return [Provider("pandas", "barca_pandas.tables:DataFrames", ("pandas.DataFrame",), priority=0)]
