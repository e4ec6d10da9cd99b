"""What one step did, and the report that this comes to when it ends."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from barca_core.model.results import Access, Edit, FileDigest, Trace
from barca_core.tracking.states import (
    CONTENTS,
    FOLDER,
    MISSING,
    NO_FILE,
    PATTERNS,
    SPECIAL,
    UNSTABLE,
    VARIABLES,
    Disk,
    locate,
    look,
)

# The state of each kind and name.
Reads = dict[tuple[str, str], str]

# How a database, or a file that is open for update, is used.
ONLY_READS, MAY_WRITE, WRITES = range(3)

_MOST_ITEMS_SEARCHED = 100_000


class Report(NamedTuple):
    trace: Trace = ()
    edits: tuple[Edit, ...] = ()
    file_digests: tuple[FileDigest, ...] = ()


class Write(NamedTuple):
    name: str
    # As in `Edit`.
    how: str
    before: str
    # False for what a module writes when it is imported, which is no step's result.
    owned: bool


class Opened(NamedTuple):
    """A database, or a file that is open for update."""

    name: str
    use: int
    before: str
    # Its content then, or "" if that was not worth finding out.
    content: str
    # False if only a module's import has opened it.
    owned: bool


def merge(reads: Reads, key: tuple[str, str], state: str) -> None:
    if reads.setdefault(key, state) != state:
        reads[key] = UNSTABLE


class Step:
    def __init__(self, root: str, disk: Disk) -> None:
        self.root, self.disk = root, disk
        self.reads: Reads = {}
        # The rest are by absolute path. A file that was read before it was written has its signature here.
        self.signatures: dict[str, str] = {}
        self.writes: dict[str, Write] = {}
        self.opened: dict[str, Opened] = {}
        # The patterns whose matches may be taken long after the call.
        self.lazy: set[tuple[str, str]] = set()
        self.at_end: list[Callable[[], None]] = []

    def made(self, path: str) -> bool:
        """Whether all that the file holds is the step's own work."""
        write = self.writes.get(path)
        return write is not None and (write.how == "whole" or write.before == MISSING)

    def write(self, path: str, write: Write) -> None:
        earlier = self.writes.setdefault(path, write)
        if earlier.how == "append" and write.how != "append":
            self.writes[path] = write._replace(before=earlier.before)

    def open(self, path: str, opened: Opened) -> None:
        earlier = self.opened.setdefault(path, opened)
        self.opened[path] = earlier._replace(use=max(earlier.use, opened.use), owned=earlier.owned or opened.owned)

    def pattern_state(self, kind: str, name: str) -> str:
        """Its state without the step's own edits."""
        from barca_core.tracking.patterns import Pattern, sum_state, total

        pattern = Pattern(self.root, kind, name)
        members = pattern.members()
        befores = {path: opened.before for path, opened in self.opened.copy().items()}
        befores.update((path, write.before) for path, write in self.writes.copy().items())
        for path, before in befores.items():
            if path.startswith(pattern.prefix):
                members.difference_update(pattern.member(path, FOLDER), pattern.member(path, "file"))
                members.update(pattern.member(path, before))
        return sum_state(total(members))

    def edits(self, by_sink: bool) -> dict[str, Edit]:
        edits = {}
        for path, opened in self.opened.items():
            after = look(path, True)[0]
            before = self.writes[path].before if path in self.writes else opened.before
            changed = opened.use == WRITES or (opened.use == MAY_WRITE and not self._is_as_opened(path))
            if changed and not before == after == MISSING:
                edits[path] = Edit(path, before, after, "place", by_sink)
        for path, write in self.writes.items():
            after = look(path)[0]
            if path not in edits and not (after in NO_FILE and after == write.before) and after != SPECIAL:
                was_read = self.signatures.get(path, MISSING) not in NO_FILE
                edits[path] = Edit(path, write.before, after, "place" if was_read else write.how, by_sink)
        return edits

    def _is_as_opened(self, path: str) -> bool:
        opened = self.opened[path]
        if opened.content:
            return self.disk.content(path, True)[0] == opened.content
        return look(path, True)[0] == opened.before

    def is_transient(self, path: str) -> bool:
        """Whether the path is gone, and was made by the step or lay in a folder that was."""
        folder = path
        while not ((write := self.writes.get(folder)) and write.before == MISSING):
            folder, child = os.path.dirname(folder), folder
            if folder == child:
                return False
        return not os.path.lexists(folder)

    def has_changed(self, path: str, state: str) -> bool:
        """Whether something other than the step has changed a file since the step read it."""
        if path not in self.signatures or path in self.writes:
            return False
        now, signature = self.disk.content(path)
        # Size and mtime: a change of mode or a new hard link moves only the ctime.
        return now != state or signature.split(":")[:2] != self.signatures[path].split(":")[:2]

    def review(self) -> None:
        """Mark the reads of things that changed while the step ran, as nobody knows which state it saw."""
        for key, state in list(self.reads.items()):
            kind, name = key
            if kind == "file":
                changed = self.has_changed(locate(self.root, name), state)
            else:
                changed = key in self.lazy and self.pattern_state(kind, name) != state
            if changed:
                self.reads[key] = UNSTABLE

    def accesses(self, edits: dict[str, Edit], databases: bool) -> Iterator[Access]:
        """What the step read, less what it wrote."""
        for path, opened in self.opened.items():
            if databases and opened.owned and path not in edits and path not in self.writes:
                state = opened.content or self.disk.content(path, True)[0]
                merge(self.reads, ("database", opened.name), state if self._is_as_opened(path) else UNSTABLE)
        for (kind, name), state in self.reads.items():
            if kind not in VARIABLES:
                path = locate(self.root, name)
                edited = kind not in PATTERNS and path in edits and not (kind == "link" and os.path.islink(path))
                if edited or (self.writes and self.is_transient(path)):
                    continue
                if kind == "exists" and (path in self.writes or any((each, name) in self.reads for each in CONTENTS)):
                    continue
            yield Access(kind, name, state)

    def results(self, edits: dict[str, Edit], value: object) -> Iterator[Access]:
        """The files that the step is answerable for. Their edits gain their digests."""
        returned: set[str] | None = None
        for path, edit in edits.items():
            entry = self.writes.get(path) or self.opened[path]
            name = entry.name
            inside = not name.startswith(("/", "../"))
            if not entry.owned or (inside and name.endswith(".py")):
                continue
            if edit.how == "place":
                if not self.is_transient(path):
                    yield Access("changed", name, "@" + look(path, True)[0])
            elif edit.how == "whole" and edit.after not in NO_FILE:
                if not inside:
                    returned = _paths_in(value, self.root) if returned is None else returned
                    if returned.isdisjoint(_lineage(path)):
                        continue
                edits[path] = edit._replace(content=self.disk.content(path)[0])
                yield Access("wrote", name, edits[path].content)


def _lineage(path: str) -> Iterator[str]:
    while path != "/":
        yield path
        path = os.path.dirname(path)


def _paths_in(value: object, root: str) -> set[str]:
    paths = set()
    todo = [value]
    for item in todo:
        if isinstance(item, str | os.PathLike):
            if 0 < len(text := str(item)) < 4096:
                paths.add(os.path.normpath(os.path.join(root, os.path.expanduser(text.removeprefix("file://")))))
        elif len(todo) < _MOST_ITEMS_SEARCHED:
            if isinstance(item, dict):
                todo += (*item, *item.values())
            elif isinstance(item, list | tuple | set | frozenset):
                todo += item
            elif fields := getattr(type(item), "__dataclass_fields__", None):
                todo += (getattr(item, field, None) for field in fields)
            elif type(item).__dictoffset__ and not callable(item):
                todo += vars(item).values()
    return paths
