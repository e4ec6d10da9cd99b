"""Assets in `.sql` files."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_parsers() -> list[Provider]:
    return [Provider("sqlfiles", "barca_sqlfiles.parser:SqlParser", (".sql",), priority=0)]


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("sqlfiles", "barca_sqlfiles", ("barca_sqlfiles",), priority=0)]
