"""Globs and folder listings. A listing is the pattern "folder/*", and the state of either is a sum over its names."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import lru_cache

from barca_core.model.digests import LENGTH, digest_of
from barca_core.model.results import MISSING, AccessKind
from barca_core.plugin.files import FOLDER, locate
from barca_core.plugin.unmocked import os

_NEVER_LISTED = frozenset((".barca", "__pycache__", ".git", ".."))
DATABASE_COMPANIONS = ("-wal", "-shm", "-journal", ".wal")
_ESCAPES = {character: f"[{character}]" for character in "*?["}


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def escape(name: str) -> str:
    return name.translate(str.maketrans(_ESCAPES))


def _unescape(text: str) -> str:
    for character, escaped in _ESCAPES.items():
        text = text.replace(escaped, character)
    return text


def split(pattern: str) -> tuple[str, list[str]]:
    """The folder that a pattern starts from, as a plain path, and the parts that follow it."""
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    fixed = 0
    while fixed < len(parts) - 1 and escape(_unescape(parts[fixed])) == parts[fixed]:
        fixed += 1
    folder = _unescape("/".join(parts[:fixed]))
    return "/" + folder if pattern.startswith("/") else folder or ".", parts[fixed:]


def total(members: Iterable[str]) -> int:
    """Order-free, so that one name can be added to it or taken from it."""
    return sum(int(digest_of(member), 16) for member in members)


def sum_state(number: int) -> str:
    return f"{number % 16**LENGTH:0{LENGTH}x}"


@lru_cache(maxsize=256)
def _matcher(part: str) -> Callable[[str], object]:
    # Every worker loads this module, and few need these.
    import re
    from fnmatch import translate

    return re.compile(translate(part)).match


def _is_companion(name: str, others: Container[str]) -> bool:
    """Whether it is the log or the journal of a database beside it."""
    ends = DATABASE_COMPANIONS if name.endswith(DATABASE_COMPANIONS) else ()
    return any(name.endswith(end) and name.removesuffix(end) in others for end in ends)


class Glob:
    """A pattern of paths. Its members are those that match, relative to `folder`, with a slash after each folder."""

    def __init__(self, root: str, kind: str, name: str) -> None:
        folder, self.parts = split(name)
        self.folder = locate(root, folder)
        self.prefix = os.path.join(self.folder, "")
        self._hidden_too = kind == AccessKind.GLOB_ALL

    def members(self) -> set[str]:
        found: set[str] = set()
        # Each folder comes with the parts that its entries may match, and the links that led to it.
        todo: list[tuple[str, set[int], tuple[str, ...]]] = [("", self._skipping({0}), ())]
        last = len(self.parts) - 1
        while todo:
            folder, positions, links = todo.pop()
            for name, is_folder, is_link in self._entries(folder, positions):
                if not is_folder and self.parts[last] != "**":
                    if last in positions and self._accepts(self.parts[last], name):
                        found.add(folder + name)
                    continue
                after = self._advance(positions, name)
                if len(self.parts) in after:
                    found.add(f"{folder}{name}/" if is_folder else folder + name)
                if is_folder and (deeper := after - {len(self.parts)}):
                    target = (os.path.realpath(self.prefix + folder + name),) if is_link else ()
                    if not target or target[0] not in links:
                        todo.append((f"{folder}{name}/", deeper, links + target))
        return found

    def member(self, path: str, signature: str) -> tuple[str, ...]:
        """What an absolute path adds to the members when it has this signature: one name, or none."""
        if signature == MISSING or not path.startswith(self.prefix):
            return ()
        relative = path[len(self.prefix) :]
        positions = self._skipping({0})
        for name in relative.split("/"):
            positions = self._advance(positions, name)
        return (relative + "/" * (signature == FOLDER),) if len(self.parts) in positions else ()

    def _entries(self, folder: str, positions: set[int]) -> Iterator[tuple[str, bool, bool]]:
        path = self.prefix + folder
        wanted = {self.parts[position] for position in positions if position < len(self.parts)}
        if not any(map(is_pattern, wanted)):
            for name in wanted:
                if os.path.lexists(path + name):
                    yield name, os.path.isdir(path + name), False
            return
        try:
            with os.scandir(path) as scan:
                entries = {entry.name: entry for entry in scan}
        except (OSError, ValueError):
            return
        for name, entry in entries.items():
            if not _is_companion(name, entries):
                is_link = entry.is_symlink()
                yield name, os.path.isdir(entry.path) if is_link else entry.is_dir(), is_link
        if ".." in wanted:
            yield "..", True, False

    def _accepts(self, part: str, name: str) -> bool:
        if part == name:
            return True
        if name in _NEVER_LISTED or (name[0] == "." and not self._hidden_too and part[0] != "."):
            return False
        return part in ("*", "**") or bool(_matcher(part)(name))

    def _advance(self, positions: set[int], name: str) -> set[int]:
        """The parts that may come next, after `name` has matched one of those at `positions`."""
        parts = self.parts
        matched = (at for at in positions if at < len(parts) and self._accepts(parts[at], name))
        return self._skipping({at if parts[at] == "**" else at + 1 for at in matched})

    def _skipping(self, positions: set[int]) -> set[int]:
        """`**` may match nothing."""
        for position, part in enumerate(self.parts):
            if part == "**" and position in positions:
                positions.add(position + 1)
        return positions
