"""What barca knows about numpy."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("numpy", "barca_numpy", ("numpy",), priority=0)]
