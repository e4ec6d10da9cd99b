"""What the project's own steps and sinks have done to each file, so that any other change shows as a gap."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress

from barca_core.model.results import UNSTABLE, FileChange, WriteMode
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.files import NO_FILE, FileStates, has_log, locate, look

# A larger file that is changed in place is known by its signature alone.
_LARGEST_HASHED = 256 << 20
_MOST_JOURNAL_BYTES = 4 << 20
_MOST_SHARED_FILES = 64
_MOST_STRETCHES = 100


class Writer(NamedTuple):
    """A node that has changed a file, by a step or by one of its sinks."""

    node_id: str
    by_sink: bool
    in_this_run: bool


class WriteSpan(NamedTuple):
    """A period in which only the project wrote to a file: its ends as `time.time_ns`, and the signature at each."""

    began: int
    ended: int
    before: str
    after: str
    # The run whose step it ends with.
    run: str


class FileHistory:
    """The writes to one path. Steps overlap and report in any order, so a gap may yet be closed."""

    def __init__(self) -> None:
        self._stretches: list[WriteSpan] = []
        # By signature, the content's digest.
        self.digests: dict[str, str] = {}
        # By signature or digest, a time at which the file was so.
        self.times: dict[str, int] = {}
        # By the tables that it used, when each writer's last write ended.
        self.writers: dict[Writer, dict[str, int]] = {}

    @property
    def last(self) -> WriteSpan:
        """That since the last change from outside."""
        return self._stretches[-1]

    @property
    def since(self) -> int:
        """When the last change from outside was made. A file that a link or a folder has brought in has old times."""
        changed = min(_changed_at(self.last.before) or self.last.began, self.last.began)
        return max([changed, *(each.ended + 1 for each in self._stretches[-2:-1])])

    def add(self, stretch: WriteSpan, digest: str, writer: Writer | None = None, tables: str = "") -> None:
        """With no writer, the file was only looked at."""
        # Two quick writes can leave one signature, which then stands for the earlier state.
        self.times.setdefault(stretch.before, stretch.began)
        if stretch.before != stretch.after:
            self.times[stretch.after] = stretch.ended
        if writer:
            self.digests.pop(stretch.after, None)
            ends = self.writers.setdefault(writer, {})
            ends[tables] = max(stretch.ended, ends.get(tables, 0))
        if stretch.before in NO_FILE:
            self.times[stretch.before] = max(stretch.began, self.times[stretch.before])
        if digest:
            self.digests[stretch.after] = digest
            self.times[digest] = max(stretch.ended, self.times.get(digest, 0))
        stretches, self._stretches = sorted([*self._stretches[-_MOST_STRETCHES:], stretch]), []
        for each in stretches:
            is_joined = self._stretches and self._leads_to(each)
            self._stretches.append(_joined(self._stretches.pop(), each) if is_joined else each)

    def _leads_to(self, stretch: WriteSpan) -> bool:
        last = self.last
        is_same = self.digests.get(last.after, last.after) == self.digests.get(stretch.before, stretch.before)
        return stretch.began <= last.ended or is_same or self.may_close(stretch.run, stretch.before)

    def may_close(self, run: str, signature: str) -> bool:
        """Whether it may have got this signature as a step of this run closed it, which moves its log into it."""
        # By size and mtime. A log that has been written to since holds somebody's commit.
        left, found = (each.partition("+")[2].split(":")[:2] for each in (self.last.after, signature))
        is_left_open = bool(run) and run == self.last.run and has_log(self.last.after)
        return is_left_open and (found == left or not has_log(signature))


def _joined(first: WriteSpan, second: WriteSpan) -> WriteSpan:
    """Of two steps at once, the one that ends last need not be the one that looked at the file last."""
    earlier, later = sorted((first, second), key=lambda each: each.ended)
    if second.began <= first.ended and 0 < _changed_at(later.after) < _changed_at(earlier.after):
        return WriteSpan(first.began, later.ended, first.before, earlier.after, earlier.run)
    return later._replace(began=first.began, before=first.before)


def _changed_at(signature: str) -> int:
    """0 for what is not a file."""
    return 0 if signature in NO_FILE else max(int(part.split(":")[2]) for part in signature.split("+"))


class Ledger:
    """The history of each file that this run has changed, or that any has changed in place.

    Runs tell each other of the latter in a journal, which all environments share. A lost line only leaves a gap.
    """

    def __init__(self, root: str, journal: str, files: FileStates) -> None:
        self._root, self._journal, self._files = root, journal, files
        self._run, self._started = os.urandom(6).hex(), time.time_ns()
        self.histories: dict[str, FileHistory] = {}
        # The paths that are in the journal, in the order of their last lines, and those that this run has put there.
        self._journaled: dict[str, None] = {}
        self.shared: set[str] = set()
        # The journal's inode, and how much of it has been read.
        self._read = 0, 0
        self.catch_up()

    def catch_up(self) -> None:
        """Take in what other runs have written."""
        try:
            with open(self._journal, "rb") as file:
                inode = os.fstat(file.fileno()).st_ino
                start = file.seek(self._read[1] if inode == self._read[0] else 0)
                text = file.read()
        except OSError:
            return
        self._read = inode, start + text.rfind(b"\n") + 1
        for line in text.split(b"\n")[:-1]:
            with suppress(ValueError, TypeError):
                run, name, stretch, digest, node_id, by_sink, tables = json.loads(line)
                if run != self._run:
                    writer = Writer(node_id, by_sink, False) if node_id else None
                    self._add(path := locate(self._root, name), WriteSpan(*stretch), digest, writer, tables)
                    self._journaled[path] = self._journaled.pop(path, None)

    def begin(self) -> None:
        """Look at the shared files before any step runs, since one may be writing while another's result is checked."""
        for path in list(self._journaled)[-_MOST_SHARED_FILES:]:
            self._look(path, "")

    def add(self, node_id: str, change: FileChange, began: int, ended: int) -> None:
        """A step or a sink that ran between these times has made this change."""
        path, before, after = change[:3]
        stretch = WriteSpan(min(max(began, _changed_at(before)), ended), ended, before, after, self._run)
        if change.mode == WriteMode.IN_PLACE and after not in NO_FILE:
            self.shared.add(path)
        if path in self.shared and (found := self._digest_at(path, before)):
            self._record(path, stretch._replace(ended=stretch.began, after=before), found)
        self._record(path, stretch, change.content, Writer(node_id, change.by_sink, True), change.tables)
        # Two quick writes can leave one signature.
        self._files.known.pop((path, after), None)
        if change.content:
            self._files.known[path, after] = change.content

    def time_of(self, path: str, states: Iterable[str]) -> int:
        """The latest time at which the file is known to have had one of these digests or signatures, or 0."""
        history = self.histories[path]
        at = max((history.times.get(state, 0) for state in states), default=0)
        return history.since if not at and self._digest_at(path, history.last.before) in states else at

    def explains(self, path: str) -> bool:
        """Whether the file is as the last write left it."""
        history, signature = self.histories[path], look(path, True).signature
        if digest := history.digests.get(history.last.after):
            return self._files.content(path, has_log(signature)).digest == digest
        return signature == history.last.after or history.may_close(self._run, signature)

    def is_recent(self, path: str) -> bool:
        """Whether the file has been seen during this run."""
        return self.histories[path].last.ended >= self._started

    def seal(self, path: str) -> None:
        """Take the digest of what the last write left, so that a touch, a copy or a closed log is no change."""
        history = self.histories[path]
        if history.last.after not in history.digests and self.explains(path):
            self._look(path, self._run)

    def state(self, path: str) -> str:
        """As the last write left it: a digest if that is known, "@" and the signature."""
        history = self.histories[path]
        return f"{history.digests.get(history.last.after, '')}@{history.last.after}"

    def _digest_at(self, path: str, signature: str) -> str:
        known = self.histories[path].digests.get(signature) if path in self.histories else None
        return known or self._files.recall(path, signature) or ""

    def _look(self, path: str, run: str) -> None:
        now, digest = time.time_ns(), ""
        signature, st = look(path, True)
        if not st or st.st_size <= _LARGEST_HASHED or has_log(signature):
            content = self._files.content(path, has_log(signature))
            digest = content.digest if content.signature == signature and content.digest != UNSTABLE else ""
        self._record(path, WriteSpan(now, now, signature, signature, run), digest)

    def _add(self, path: str, stretch: WriteSpan, digest: str, writer: Writer | None, tables: str) -> None:
        if path not in self.histories:
            self.histories[path] = FileHistory()
        self.histories[path].add(stretch, digest, writer, tables)

    def _record(
        self, path: str, stretch: WriteSpan, digest: str, writer: Writer | None = None, tables: str = ""
    ) -> None:
        self._add(path, stretch, digest, writer, tables)
        if path in self.shared:
            entry = (
                self._run,
                path.removeprefix(self._root + "/"),
                stretch,
                digest,
                *(writer or ("", False))[:2],
                tables,
            )
            with suppress(OSError), open(self._journal, "ab+", buffering=0) as file:
                file.write(json.dumps(entry).encode() + b"\n")
                if file.tell() > _MOST_JOURNAL_BYTES:
                    file.seek(-_MOST_JOURNAL_BYTES // 2, os.SEEK_END)
                    with open(draft := f"{self._journal}.{self._run}", "wb") as newer:
                        newer.write(file.read())
                    os.replace(draft, self._journal)
