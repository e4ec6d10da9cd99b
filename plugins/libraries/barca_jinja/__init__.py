"""What barca knows about Jinja."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("jinja", "barca_jinja", ("jinja2",), priority=0)]
