"""What barca knows about DuckDB."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("duckdb", "barca_duckdb", ("duckdb", "_duckdb"), priority=0)]


@hookimpl
def barca_tables() -> list[Provider]:
    return [
        Provider(
            "duckdb",
            "barca_duckdb.tables:DuckDBRelations",
            ("duckdb.DuckDBPyRelation", "_duckdb.DuckDBPyRelation"),
            priority=0,
        )
    ]
