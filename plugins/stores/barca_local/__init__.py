"""The store for a folder on this machine: `.barca/` itself, or a remote on a shared disk."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_stores() -> list[Provider]:
    return [Provider("local", "barca_local.store:LocalStore", claims=("file",), priority=0)]
