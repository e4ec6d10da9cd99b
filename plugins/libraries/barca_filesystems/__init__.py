"""What barca knows about fsspec's file systems."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("filesystems", "barca_filesystems", ("fsspec",), priority=0)]
