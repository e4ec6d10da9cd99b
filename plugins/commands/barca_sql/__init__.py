"""`barca sql` and `barca diff`: DuckDB queries over stored results, and comparisons of them."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_commands() -> list[Provider]:
    return [Provider("sql", "barca_sql.command:COMMAND"), Provider("diff", "barca_sql.diff_command:COMMAND")]
