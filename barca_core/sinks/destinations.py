"""Finds the folder that a sink writes to: on this machine, or behind a URL that a store handles."""

import os
from collections.abc import Iterable
from contextlib import suppress

from barca_core.host.registry import Registry
from barca_core.plugin.sinks import TEMPORARY, Destination, SinkLocation, StorageOptions
from barca_core.project.stats import signature
from barca_core.values.errors import Unstorable


def locate(registry: Registry, path: str, root: str, storage_options: StorageOptions) -> SinkLocation:
    if "://" not in path.removeprefix("file://"):
        folder, name = os.path.split(os.path.join(root, os.path.expanduser(path.removeprefix("file://"))))
        return SinkLocation(LocalFolder(folder), name)
    scheme = path.partition("://")[0]
    claimants = [store for claim in (scheme, "*") for store in registry.providers("store") if claim in store.claims]
    for provider in claimants:
        if locate_sink := getattr(registry.load("store", provider.name), "locate_sink", None):
            return SinkLocation(*locate_sink(path, storage_options))
    raise Unstorable(f"no plugin writes sinks to {scheme}:// URLs. `barca plugins` lists what is disabled.")


def put_folder(destination: Destination, folder: str, source: str) -> None:
    """Replace a folder with a local one: at once where it can be renamed, and else the new files before the old go."""
    if isinstance(destination, LocalFolder) and not destination.is_mount(folder):
        destination.swap_folder(folder, source)
        return
    names = sorted(LocalFolder(source).files(""))
    for name in names:
        destination.put(folder + name, os.path.join(source, name))
    destination.remove(destination.files(folder).keys() - {folder + name for name in names})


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

    def is_mount(self, folder: str) -> bool:
        return os.path.ismount(os.path.realpath(self._prefix + folder))

    def swap_folder(self, folder: str, source: str) -> None:
        import shutil

        target = os.path.realpath(self._prefix + folder)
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


def _beside(target: str) -> str:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    return os.path.join(os.path.dirname(target), TEMPORARY + os.urandom(8).hex())


def _move(source: str, target: str) -> None:
    import shutil

    shutil.move(source, target, copy_function=shutil.copyfile)
