"""What barca knows about SQLite."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("sqlite", "barca_sqlite", ("sqlite3",), priority=0)]
