"""The store for any URL that fsspec has a driver for, such as s3://, gs:// or abfs://."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_stores() -> list[Provider]:
    return [Provider("fsspec", "barca_fsspec.store:FsspecStore", claims=("*",), priority=0)]
