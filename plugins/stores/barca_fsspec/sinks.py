"""Sinks behind any URL that fsspec has a driver for."""

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import fsspec

from barca_core.plugin import InfraError
from barca_core.plugin.sinks import TEMPORARY, SinkLocation, StorageOptions


def locate_sink(url: str, storage_options: StorageOptions) -> SinkLocation:
    protocol = url.partition("://")[0].partition("::")[0]
    try:
        driver = fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        raise InfraError("a library for this URL is missing.", f"{error}.") from None
    aliases = (driver.protocol,) if isinstance(driver.protocol, str) else driver.protocol
    options = {key: v for alias in (*aliases, protocol) for key, v in storage_options.get(alias, {}).items()}
    filesystem, inside = fsspec.url_to_fs(url, use_listings_cache=False, **options)
    folder, _, name = (inside.rstrip("/") + "/" * url.endswith("/")).rpartition("/")
    return SinkLocation(FsspecFolder(filesystem, folder), name)


class FsspecFolder:
    """The `Destination` of a sink whose path is a URL."""

    def __init__(self, filesystem: Any, folder: str) -> None:
        self._filesystem = filesystem
        self._prefix = folder + "/"

    def states(self, names: list[str]) -> list[str]:
        try:
            if len(names) == 1:
                return [_state(self._filesystem.info(self._prefix + names[0]))]
            listed = self._filesystem.ls(self._prefix, detail=True)
        except FileNotFoundError:
            listed = []
        found = {info["name"].rpartition("/")[2]: info for info in listed}
        return [_state(found[name]) if name in found else "" for name in names]

    def files(self, folder: str) -> dict[str, str]:
        found = self._filesystem.find((self._prefix + folder).rstrip("/"), detail=True)
        return {
            path.removeprefix(self._prefix): _state(info)
            for path, info in found.items()
            if path.startswith(self._prefix + folder) and not path.endswith("/") and TEMPORARY not in path
        }

    def read(self, name: str) -> bytes:
        return bytes(self._filesystem.cat_file(self._prefix + name))

    def put(self, name: str, source: str) -> None:
        target = self._prefix + name
        draft = f"{posixpath.dirname(target)}/{TEMPORARY}{os.urandom(8).hex()}"
        replace_whole(self._filesystem, target, draft, lambda path: self._filesystem.put_file(source, path))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self._filesystem.rm_file(self._prefix + name)


def replace_whole(filesystem: Any, target: str, draft: str, fill: Callable[[str], object]) -> None:
    """Have `fill` write a file, so that no reader sees a part of it. A failure leaves no draft behind."""
    # The asynchronous drivers are those of object stores, which have no folders and show only whole objects.
    if filesystem.async_impl:
        fill(target)
        return
    filesystem.makedirs(posixpath.dirname(target), exist_ok=True)
    try:
        fill(draft)
        filesystem.mv(draft, target)
    except Exception:
        with suppress(Exception):
            filesystem.rm_file(draft)
        raise


def _state(info: Mapping[str, Any]) -> str:
    for field in ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "modify", "created"):
        if tag := info.get(field):
            # Some drivers list a time as a number, and look it up as a datetime.
            return f"{info['size']}:{tag.timestamp() if hasattr(tag, 'timestamp') else tag}"
    return str(info["size"])
