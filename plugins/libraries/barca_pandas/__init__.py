"""What barca knows about pandas."""

from barca_core.plugin import DEFAULT_TABLE, Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("pandas", "barca_pandas", ("pandas",), priority=0)]


@hookimpl
def barca_tables() -> list[Provider]:
    frames = "barca_pandas.tables:PandasFrames"
    return [Provider("pandas", frames, ("pandas.DataFrame",), priority=0), Provider(DEFAULT_TABLE, frames, priority=0)]
