"""What one step has read and written, and the trace that this comes to when it ends."""

from collections.abc import Callable, Iterator
from itertools import islice, takewhile

from barca_core.model.results import MISSING, UNSTABLE, Access, AccessKind, FileChange, WriteMode
from barca_core.model.table_use import EVERY_TABLE, table_use_text
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.files import FOLDER, NO_FILE, SPECIAL, FileStates, locate, look
from barca_core.plugin.globs import Glob, sum_state, total
from barca_core.plugin.tracking import DatabaseUse
from barca_core.plugin.unmocked import os

# The state of each kind and name.
States = dict[tuple[str, str], str]

# How much of a value is searched for the path of a written file: one outside the root counts only if it is found.
FEW_ITEMS, _MOST_ITEMS_SEARCHED = 1000, 100_000
_MOST_TABLES = 500


class Write(NamedTuple):
    """A file or folder that a step has begun to write."""

    name: str
    mode: str
    # Its signature.
    before: str
    # False for what a module writes when it is imported, which is no step's result.
    owned: bool
    # If it is a link, its text.
    target: str = ""
    # Whether it was only touched, so that what it held is still not the step's work.
    keeps: bool = False


class OpenFile(NamedTuple):
    """A database, or a file that is open for update."""

    name: str
    use: DatabaseUse
    before: str
    # Its content then, or "" if that was not worth finding out.
    content: str
    # False if only a module's import has opened it.
    owned: bool
    # Whether all its use is through a library whose plugin may name the tables.
    by_library: bool = False


def merge(reads: States, key: tuple[str, str], state: str) -> None:
    if reads.setdefault(key, state) != state:
        reads[key] = UNSTABLE


def is_same_content(signature: str, other: str) -> bool:
    """By size and mtime: a change of mode or a new hard link moves only the ctime."""
    return signature.split(":")[:2] == other.split(":")[:2]


class StepAccesses:
    """All that has been noted of one step so far."""

    def __init__(self, root: str, files: FileStates) -> None:
        self.root, self.files = root, files
        self.reads: States = {}
        # The rest are by absolute path. A file that was read before it was written has its signature here.
        self.signatures: dict[str, str] = {}
        self.writes: dict[str, Write] = {}
        self.opened: dict[str, OpenFile] = {}
        # The patterns whose matches may be taken long after the call.
        self.lazy: set[tuple[str, str]] = set()
        # Where a library's plugin has said what is read or written, so that the library's own looking adds nothing.
        self.library_patterns: set[tuple[str, str]] = set()
        # The programs whose reads could not be seen, and one that was run to gain privileges.
        self.unwatched: set[str] = set()
        self.privileged = ""
        # The marks of the tables that it has read and written, if a plugin has named any.
        self.tables: tuple[set[str], set[str]] | None = None
        self.at_end: list[Callable[[], object]] = []

    def made(self, path: str) -> bool:
        """Whether all that the file holds is the step's own work."""
        write = self.writes.get(path)
        return write is not None and ((write.mode == WriteMode.WHOLE and not write.keeps) or write.before == MISSING)

    def wrote_whole(self, path: str) -> bool:
        """Whether it made the file, other than by appending, after which the file may be an earlier run's too."""
        return self.made(path) and self.writes[path].mode != WriteMode.APPEND

    def write(self, write: Write) -> None:
        path = locate(self.root, write.name)
        earlier = self.writes.setdefault(path, write)
        if earlier.mode == WriteMode.APPEND and write.mode != WriteMode.APPEND:
            self.writes[path] = write._replace(before=earlier.before)

    def open(self, opened: OpenFile) -> None:
        path = locate(self.root, opened.name)
        earlier = self.opened.setdefault(path, opened)
        self.opened[path] = earlier._replace(
            use=max(earlier.use, opened.use),
            owned=earlier.owned or opened.owned,
            by_library=earlier.by_library and opened.by_library,
        )

    def use_tables(self, read: set[str], written: set[str]) -> None:
        self.tables = self.tables or (set(), set())
        for marks, more in zip(self.tables, (read, written), strict=True):
            if EVERY_TABLE not in marks:
                marks |= more if len(marks) + len(more) <= _MOST_TABLES else {EVERY_TABLE}

    def table_use(self, *, wrote: bool) -> str:
        """As `table_use_text`, or "" unless a plugin has seen every use of every database."""
        is_inherited = self.reads.pop((AccessKind.TABLES, ""), None) is not None
        if self.tables is None or is_inherited or not all(each.by_library for each in self.opened.values()):
            return ""
        read, written = self.tables
        return table_use_text(read, written or ([EVERY_TABLE] if wrote else ()))

    def pattern_state(self, kind: str, name: str, members: set[str] | None = None) -> str:
        """Its state, now or when it had these members, without the step's own changes."""
        pattern = Glob(self.root, kind, name)
        members = pattern.members() if members is None else members
        befores = {path: opened.before for path, opened in self.opened.copy().items()}
        befores.update((path, write.before) for path, write in self.writes.copy().items())
        for path, before in befores.items():
            if path.startswith(pattern.prefix):
                members.difference_update(pattern.member(path, FOLDER), pattern.member(path, "a file"))
                members.update(pattern.member(path, before))
        return sum_state(total(members))

    def changes(self, by_sink: bool) -> dict[str, FileChange]:
        changes = {}
        for path, opened in self.opened.items():
            after = look(path, True).signature
            before = self.writes[path].before if path in self.writes else opened.before
            changed = opened.use == DatabaseUse.WRITES or (
                opened.use == DatabaseUse.MAY_WRITE and not self._is_as_opened(path)
            )
            if changed and not before == after == MISSING:
                changes[path] = FileChange(path, before, after, WriteMode.IN_PLACE, by_sink)
        for path, write in self.writes.items():
            after = look(path).signature
            if path not in changes and not (after in NO_FILE and after == write.before) and after != SPECIAL:
                was_read = self.signatures.get(path, MISSING) not in NO_FILE
                changes[path] = FileChange(
                    path, write.before, after, WriteMode.IN_PLACE if was_read else write.mode, by_sink
                )
        return changes

    def idle_changes(self, changes: dict[str, FileChange]) -> Iterator[FileChange]:
        """Where the step has moved a file's signature and left its content, as by writing the same rows again."""
        for path, opened in self.opened.items():
            if opened.content and path not in changes and look(path, True).signature != opened.before:
                content, after = self.files.content(path, True)
                if content == opened.content:
                    yield FileChange(
                        path, opened.before, after, WriteMode.IN_PLACE, False, content, table_use_text((), ())
                    )

    def _is_as_opened(self, path: str) -> bool:
        opened = self.opened[path]
        if opened.content:
            return self.files.content(path, True).digest == opened.content
        return look(path, True).signature == opened.before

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
        now, signature = self.files.content(path)
        earlier = self.signatures[path]
        return now != state or (signature != earlier and not is_same_content(signature, earlier))

    def review(self) -> None:
        """Mark the reads of things that changed while the step ran, as nobody knows which state it saw."""
        for key, state in list(self.reads.items()):
            kind, name = key
            if kind == AccessKind.FILE:
                changed = self.has_changed(locate(self.root, name), state)
            else:
                changed = key in self.lazy and self.pattern_state(kind, name) != state
            if changed:
                self.reads[key] = UNSTABLE

    def accesses(self, changes: dict[str, FileChange], databases: bool) -> Iterator[Access]:
        """What the step read, less what it wrote."""
        for path, opened in self.opened.items():
            if databases and opened.owned and path not in changes and path not in self.writes:
                state = opened.content or self.files.content(path, True).digest
                if state == UNSTABLE or not self._is_as_opened(path):
                    state = f"{UNSTABLE}@{opened.before}"
                merge(self.reads, (AccessKind.DATABASE, opened.name), state)
        for (kind, name), state in self.reads.items():
            if kind in AccessKind.PATHS:
                path = locate(self.root, name)
                edited = (
                    kind not in AccessKind.PATTERNS
                    and path in changes
                    and not (kind == AccessKind.LINK and os.path.islink(path))
                )
                if edited or (self.writes and self.is_transient(path)):
                    continue
                if kind == AccessKind.EXISTS and (
                    path in self.writes or any((each, name) in self.reads for each in AccessKind.CONTENTS)
                ):
                    continue
            yield Access(kind, name, state)

    def results(self, changes: dict[str, FileChange], value: object) -> Iterator[Access]:
        """The files that the step is answerable for. Their changes gain their digests."""
        returned: dict[int, set[str]] = {}
        for path, change in changes.items():
            entry = self.writes.get(path) or self.opened[path]
            name = entry.name
            inside = not name.startswith(("/", "../"))
            if not entry.owned or (inside and name.endswith(".py")):
                continue
            if change.mode == WriteMode.IN_PLACE:
                if not self.is_transient(path):
                    yield Access(AccessKind.CHANGED, name, "@" + change.after)
            elif change.mode == WriteMode.WHOLE and change.after not in NO_FILE:
                if (most := FEW_ITEMS if inside else _MOST_ITEMS_SEARCHED) not in returned:
                    returned[most] = paths_in(value, self.root, most)
                if not returned[most].isdisjoint(takewhile(self.root.__ne__, _lineage(path))):
                    yield Access(AccessKind.RETURNED, name, "")
                elif not inside:
                    continue
                changes[path] = change._replace(content=self.files.content(path).digest)
                yield Access(AccessKind.WROTE, name, changes[path].content)


def _lineage(path: str) -> Iterator[str]:
    while path != "/":
        yield path
        path = os.path.dirname(path)


def paths_in(value: object, root: str, most: int) -> set[str]:
    paths = set()
    todo = [value]
    for item in islice(todo, most):
        if isinstance(item, str | os.PathLike):
            if 0 < len(text := str(item)) < 4096:
                paths.add(os.path.normpath(os.path.join(root, os.path.expanduser(text.removeprefix("file://")))))
        elif len(todo) < most:
            if isinstance(item, dict):
                todo += (*item, *item.values())
            elif isinstance(item, list | tuple | set | frozenset):
                todo += item
            elif fields := getattr(type(item), "__dataclass_fields__", None):
                todo += (getattr(item, field, None) for field in fields)
            elif type(item).__dictoffset__ and not callable(item):
                todo += vars(item).values()
    return paths
