"""A result that holds files: one tar archive of its value and its folders, so that it is stored and shared like any.

value.<format>   the value, with a placeholder for the start of each path into a folder
files/...        what the step left in `output_dir()`
input-<n>/...    the files of an input whose path the value hands on
checkpoint/...   what was in `checkpoint_dir()`, if the value has a path into it
"""

import pickle
import tarfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path, PurePath
from shutil import copyfileobj
from typing import Any

from barca_core.plugin.unmocked import UNWATCHED, os

OWN_FOLDER = "files"
VALUE = "value."
# No real path holds a NUL. The first is for a `Path`, and the second for text.
_PATH, _TEXT = "\0barca-path/", "\0barca-text/"
_CHUNK = 1 << 20


def with_placeholders(value: Any, folders: Mapping[str, str]) -> tuple[Any, set[str]]:
    """The value as it is stored, and the folders that it has paths into. Each is named as in the archive."""
    used: set[str] = set()

    def replaced(leaf: Any) -> Any:
        for name, folder in folders.items() if type(leaf) is str or isinstance(leaf, PurePath) else ():
            if folder in (text := str(leaf)):
                used.add(name)
                leaf = text.replace(folder, (_TEXT if type(leaf) is str else _PATH) + name)
        return leaf

    try:
        stored = _mapped(value, replaced)
    except RecursionError:
        return value, set()
    return stored if used else value, used


def with_paths(value: Any, folder: str) -> Any:
    """The value as the step returned it, for an archive that is unpacked in this folder."""

    def replaced(leaf: Any) -> Any:
        if type(leaf) is not str or "\0" not in leaf:
            return leaf
        return Path(folder, leaf.removeprefix(_PATH)) if leaf.startswith(_PATH) else leaf.replace(_TEXT, f"{folder}/")

    try:
        return _mapped(value, replaced)
    except RecursionError:
        return value


def mentions(value: Any, word: str) -> bool:
    """Whether any text inside the value holds a word. Its pickle shows that, whatever kind of object it is."""
    search = _Search(word)
    # A value that can't be pickled has a format of its own, which may well hold no text.
    with suppress(Exception):
        pickle.dump(value, search, 5)
    return search.found


def unpack(path: str, folder: str) -> None:
    """An archive may come from a remote, so only plain files and folders inside `folder` are ever made."""
    made = ""
    with tarfile.TarFile(path) as archive:
        for member in _members(archive):
            if not {"", ".", ".."}.isdisjoint(member.name.split("/")) or not (member.isfile() or member.isdir()):
                raise ValueError(f"it holds {member.name!r}")
            target = f"{folder}/{member.name}"
            if (parent := target if member.isdir() else target.rpartition("/")[0]) != made:
                os.makedirs(made := parent, exist_ok=True)
            if source := archive.extractfile(member):
                flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if member.mode & 0o100 else 0o666
                with open(os.open(target, flags, mode, dir_fd=UNWATCHED), "wb") as file:
                    copyfileobj(source, file, _CHUNK)


def listing(path: str) -> Iterator[tuple[str, int]]:
    """The name and the size of each file. Those of the step's own folder are named from there."""
    with tarfile.TarFile(path) as archive:
        yield from ((name, member.size) for name, member in _files(archive))


def small_files(path: str, most_bytes: int) -> Iterator[tuple[str, bytes]]:
    """The name, as in `listing`, and the content of each file up to this size."""
    with tarfile.TarFile(path) as archive:
        for name, member in _files(archive):
            if member.size <= most_bytes and (file := archive.extractfile(member)):
                yield name, file.read()


def digests(path: str) -> dict[str, bytes]:
    """Of each file's content, by its name as in `listing`."""
    with tarfile.TarFile(path) as archive:
        files: Iterator[tuple[str, Any]] = ((name, archive.extractfile(member)) for name, member in _files(archive))
        return {name: file_digest(file, "sha256").digest() for name, file in files}


def small_value(path: str, most_bytes: int) -> tuple[str, bytes]:
    """The format and the bytes of the stored value, or two empty ones if it is larger. It is the first member."""
    with tarfile.TarFile(path) as archive:
        member = archive.next()
        file = archive.extractfile(member) if member and member.size <= most_bytes else None
        return (member.name.removeprefix(VALUE), file.read()) if member and file else ("", b"")


def with_names(value: Any) -> Any:
    """A stored value with its paths as `listing` names them, which are the same in every version."""

    def replaced(leaf: Any) -> Any:
        for start in (_PATH, _TEXT) if type(leaf) is str else ():
            leaf = leaf.replace(f"{start}{OWN_FOLDER}/", "").replace(start + OWN_FOLDER, ".").replace(start, "")
        return leaf

    return _mapped(value, replaced)


def _files(archive: tarfile.TarFile) -> Iterator[tuple[str, tarfile.TarInfo]]:
    for member in _members(archive):
        if member.isfile() and "/" in member.name:
            yield member.name.removeprefix(f"{OWN_FOLDER}/"), member


def _members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while member := archive.next():
        yield member
        # It would keep them all, at half a kilobyte each, and has no option against that before Python 3.13.
        archive.members.clear()  # type: ignore[attr-defined]


def value_file(folder: str) -> tuple[str, str]:
    """The path and the format of the value in an unpacked archive."""
    name = next(name for name in os.listdir(folder) if name.startswith(VALUE))
    return os.path.join(folder, name), name.removeprefix(VALUE)


class _Search:
    """A file that keeps nothing of what is written to it, and looks for a word."""

    def __init__(self, word: str) -> None:
        # The second is how numpy holds text.
        self._spellings = word.encode(), word.encode("utf-32-le")
        self._tail = b""
        self.found = False

    def write(self, data: Any) -> None:
        view = memoryview(data).cast("B")
        for start in range(0, len(view), _CHUNK):
            chunk = self._tail + view[start : start + _CHUNK]
            self.found |= any(spelling in chunk for spelling in self._spellings)
            self._tail = chunk[-len(self._spellings[1]) :]


def _mapped(value: Any, replaced: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {_mapped(key, replaced): _mapped(item, replaced) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)([_mapped(item, replaced) for item in value])
    return replaced(value)
