"""`barca sql`: DuckDB queries over stored results."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_commands() -> list[Provider]:
    return [Provider("sql", "barca_sql.command:COMMAND")]
