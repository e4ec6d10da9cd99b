"""Finds the folder that a sink writes to: on this machine, or behind a URL that a store handles."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress

from barca_core.host.registry import Registry
from barca_core.model.digests import digest_of
from barca_core.plugin.sinks import TEMPORARY, Destination, SinkLocation, StorageOptions
from barca_core.project.stats import signature
from barca_core.sinks.paths import MARKER, is_mark, is_url, local_path
from barca_core.values.errors import Unstorable


def locate(registry: Registry, path: str, root: str, storage_options: StorageOptions) -> SinkLocation:
    if not is_url(path):
        folder, name = os.path.split(local_path(root, path))
        return SinkLocation(LocalFolder(folder), name)
    scheme = path.partition("://")[0]
    for store in registry.stores_for(scheme):
        if locate_sink := getattr(registry.load("store", store), "locate_sink", None):
            return SinkLocation(*locate_sink(path, storage_options))
    raise Unstorable(f"no plugin writes sinks to {scheme}:// URLs. `barca plugins` lists what is disabled.")


def put_folder(destination: Destination, folder: str, source: str) -> None:
    """Replace a folder with a local one: at once where it can be renamed, and else file by file."""
    if isinstance(destination, LocalFolder) and destination.swap_folder(folder, source):
        return
    # A mark lists the files beside it, and so comes before them.
    names = sorted(LocalFolder(source).files(""), key=lambda name: (name != MARKER, name))
    # In this order, no reader finds a row both in an old part and in a new one with another name.
    destination.remove(sorted(destination.files(folder).keys() - {folder + name for name in names}, key=is_mark))
    for name in names:
        destination.put(folder + name, os.path.join(source, name))


class LocalFolder:
    """The `Destination` of a sink whose path is no URL."""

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

    def read(self, name: str) -> bytes:
        with open(self._prefix + name, "rb") as file:
            return file.read()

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

    def swap_folder(self, folder: str, source: str) -> bool:
        """False if it can't be done by renaming.

        The new files and the old ones wait outside the sink's folder, where no reader finds them even after a crash:
        beside the source if that is on the same file system, and else beside the sink's folder.
        """
        import shutil

        target, top = os.path.realpath(self._prefix + folder), os.path.realpath(self._prefix)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.lexists(target):
            if not os.path.isdir(target):
                raise Unstorable(f"'{os.path.basename(target)}' is there already and is no folder.")
            shutil.copymode(target, source)
        # A crash leaves these names to the next export.
        beside = os.path.join(os.path.dirname(top), TEMPORARY + digest_of(top))
        try:
            if _swap(source, target, f"{source}.old"):
                return True
            if os.path.ismount(top):
                return False
            shutil.rmtree(beside, ignore_errors=True)
            try:
                os.mkdir(beside)
            except OSError:
                return False
            shutil.copytree(source, f"{beside}/new", copy_function=shutil.copy)
            return _swap(f"{beside}/new", target, f"{beside}/old")
        finally:
            shutil.rmtree(f"{source}.old", ignore_errors=True)
            shutil.rmtree(beside, ignore_errors=True)

    def sweep(self) -> None:
        """Remove what a killed export has left in the folder."""
        import shutil

        for parent, folders, files in os.walk(self._prefix):
            for name in [name for name in (*folders, *files) if name.startswith(TEMPORARY)]:
                with suppress(OSError):
                    (shutil.rmtree if name in folders else os.unlink)(os.path.join(parent, name))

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


def _swap(new: str, target: str, old: str) -> bool:
    """False, with nothing changed, if the three are not on one file system."""
    try:
        with suppress(FileNotFoundError):
            os.rename(target, old)
        try:
            os.rename(new, target)
        except BaseException:
            with suppress(FileNotFoundError):
                os.rename(old, target)
            raise
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EBUSY):
            raise
        return False
    return True


def _beside(target: str) -> str:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    return os.path.join(os.path.dirname(target), TEMPORARY + os.urandom(8).hex())


def _move(source: str, target: str) -> None:
    import shutil

    shutil.move(source, target, copy_function=shutil.copyfile)
