"""The folder that a sink writes to, on this machine or behind an fsspec URL. Names are relative to it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Protocol

from barca_core.project.stats import signature
from barca_core.values.errors import Unstorable

StorageOptions = Mapping[str, Mapping[str, Any]]

TEMPORARY = ".barca-tmp-"


class Destination(Protocol):
    def states(self, names: list[str]) -> list[str]:
        """For each file, a text that changes when it does, or "" if it is missing."""

    def files(self, folder: str) -> dict[str, str]:
        """The state of every file below `folder`, which is "" or ends with a slash."""

    def put(self, name: str, source: str) -> None:
        """Replace a file, whole or not at all, with a local one that is not needed afterwards."""

    def put_folder(self, folder: str, source: str) -> None:
        """The same for a folder."""

    def remove(self, names: Iterable[str]) -> None: ...


def destination(path: str, root: str, storage_options: StorageOptions) -> tuple[Destination, str]:
    """The folder of a sink's path, and the file's name in it, which is "" for a dataset."""
    if "://" not in path.removeprefix("file://"):
        folder, name = os.path.split(os.path.join(root, os.path.expanduser(path.removeprefix("file://"))))
        return Local(folder), name
    import fsspec

    try:
        filesystem = fsspec.get_filesystem_class(protocol := path.partition("://")[0].partition("::")[0])
    except ImportError as error:
        raise Unstorable(f"a library for this URL is missing. {error}.") from None
    aliases = (filesystem.protocol,) if isinstance(filesystem.protocol, str) else filesystem.protocol
    options = {key: v for alias in (*aliases, protocol) for key, v in storage_options.get(alias, {}).items()}
    filesystem, inside = fsspec.url_to_fs(path, use_listings_cache=False, **options)
    folder, _, name = (inside.rstrip("/") + "/" * path.endswith("/")).rpartition("/")
    return Remote(filesystem, folder), name


class Local:
    def __init__(self, folder: str) -> None:
        self._prefix = os.path.join(folder, "")

    def states(self, names: list[str]) -> list[str]:
        return [self._state(name) for name in names]

    def files(self, folder: str) -> dict[str, str]:
        found, pending = {}, [folder]
        while pending:
            inside = pending.pop()
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self._prefix + inside) as entries:
                for entry in entries:
                    if entry.name.startswith(TEMPORARY) or entry.name == ".DS_Store":
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{inside}{entry.name}/")
                    else:
                        found[inside + entry.name] = signature(entry.stat(follow_symlinks=False))
        return found

    def put(self, name: str, source: str) -> None:
        target = os.path.realpath(self._prefix + name)
        if os.path.lexists(target) and not os.path.isfile(target):
            raise Unstorable(f"'{name}' is there already and is no file. End the path with / to write a dataset.")
        nearby = _beside(target)
        try:
            _move(source, nearby)
            with suppress(FileNotFoundError):
                os.chmod(nearby, os.stat(target).st_mode)
            os.replace(nearby, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(nearby)

    def put_folder(self, folder: str, source: str) -> None:
        import shutil

        target = os.path.realpath(self._prefix + folder)
        if os.path.ismount(target):
            _put_each(self, folder, source)
            return
        new, old = _beside(target), _beside(target)
        try:
            _move(source, new)
            if os.path.isdir(target):
                shutil.copymode(target, new)
                os.rename(target, old)
            os.rename(new, target)
        finally:
            if os.path.exists(old) and not os.path.exists(target):
                os.rename(old, target)
            shutil.rmtree(new, ignore_errors=True)
            shutil.rmtree(old, ignore_errors=True)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError):
                os.unlink(self._prefix + name)
            with suppress(OSError):
                while name := os.path.dirname(name):
                    os.rmdir(self._prefix + name)

    def ignores_case(self) -> bool:
        probe = _beside(self._prefix)
        os.mkdir(probe)
        try:
            return os.path.exists(self._prefix + os.path.basename(probe).upper())
        finally:
            os.rmdir(probe)

    def _state(self, name: str) -> str:
        try:
            return signature(os.stat(self._prefix + name))
        except OSError:
            return ""


class Remote:
    def __init__(self, filesystem: Any, folder: str) -> None:
        self._filesystem = filesystem
        self._prefix = folder + "/"

    def states(self, names: list[str]) -> list[str]:
        try:
            if len(names) == 1:
                return [_remote_state(self._filesystem.info(self._prefix + names[0]))]
            listed = self._filesystem.ls(self._prefix, detail=True)
        except FileNotFoundError:
            listed = []
        found = {info["name"].rpartition("/")[2]: info for info in listed}
        return [_remote_state(found[name]) if name in found else "" for name in names]

    def files(self, folder: str) -> dict[str, str]:
        found = self._filesystem.find((self._prefix + folder).rstrip("/"), detail=True)
        return {
            path.removeprefix(self._prefix): _remote_state(info)
            for path, info in found.items()
            if path.startswith(self._prefix + folder) and not path.endswith("/") and TEMPORARY not in path
        }

    def put(self, name: str, source: str) -> None:
        # These drivers are for object stores, which have no folders and replace an object whole.
        if self._filesystem.async_impl:
            self._filesystem.put_file(source, self._prefix + name)
            return
        folder = (self._prefix + name).rpartition("/")[0]
        nearby = f"{folder}/{TEMPORARY}{os.urandom(8).hex()}"
        self._filesystem.makedirs(folder, exist_ok=True)
        self._filesystem.put_file(source, nearby)
        self._filesystem.mv(nearby, self._prefix + name)

    def put_folder(self, folder: str, source: str) -> None:
        _put_each(self, folder, source)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self._filesystem.rm_file(self._prefix + name)


def _remote_state(info: Mapping[str, Any]) -> str:
    for field in ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "modify", "created"):
        if tag := info.get(field):
            # Some drivers list a time as a number, and look it up as a datetime.
            return f"{info['size']}:{tag.timestamp() if hasattr(tag, 'timestamp') else tag}"
    return str(info["size"])


def _put_each(place: Destination, folder: str, source: str) -> None:
    """For a folder that can't be renamed: the new files arrive before the old ones go."""
    names = sorted(Local(source).files(""))
    for name in names:
        place.put(folder + name, os.path.join(source, name))
    place.remove(place.files(folder).keys() - {folder + name for name in names})


def _beside(target: str) -> str:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    return os.path.join(os.path.dirname(target), TEMPORARY + os.urandom(8).hex())


def _move(source: str, target: str) -> None:
    import shutil

    shutil.move(source, target, copy_function=shutil.copyfile)
