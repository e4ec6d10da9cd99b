"""What barca knows about pydantic."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("pydantic", "barca_pydantic", ("pydantic_settings",), priority=0)]
