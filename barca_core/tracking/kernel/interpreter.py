"""Turns the kernel's events into notes, and leaves out what programs and libraries do for their own purposes."""

import sys
from collections.abc import Sequence
from stat import S_ISUID

from barca_core.model.results import MISSING, UNSTABLE, AccessKind, WriteMode
from barca_core.model.table_use import EVERY_TABLE
from barca_core.plugin.files import FOLDER, NO_FILE, SPECIAL, locate, mode_state
from barca_core.plugin.globs import DATABASE_COMPANIONS, Glob, escape
from barca_core.plugin.tracking import DatabaseUse
from barca_core.plugin.unmocked import os
from barca_core.tracking.accesses import OpenFile, Write, is_same_content
from barca_core.tracking.kernel.events import KernelEvent, Operation
from barca_core.tracking.names import in_git_folder
from barca_core.tracking.recorder import OpenNote, Readers, ReadNote, Recorder, StoreNote

# Nothing shows which fields of a stat a program used. `make` and `git status` take its time for its content, so the
# content counts, up to this size.
_LARGEST_GLANCED_AT = 8 << 20


class EventInterpreter:
    """Notes one batch of events, which all count for the same readers. `since` is when the step's process began."""

    def __init__(self, recorder: Recorder, readers: Readers, since: int, events: Sequence[KernelEvent]) -> None:
        self._recorder, self._since = recorder, since
        self._owned, self._readers = readers.own, Readers(readers.places, readers.own and recorder.tracks)
        self._pid = os.getpid()
        # A file is a database if its log or its journal is looked for too.
        self._databases = {_database_of(event.target) for event in events} - {""}
        self._done = {(event.pid, event.operation, event.target) for event in events}
        self._opened = {event.target for event in events if event.operation == Operation.READ}

    def note(self, event: KernelEvent) -> None:
        recorder, operation = self._recorder, event.operation
        if operation == Operation.CONNECT:
            port, owner = event.details
            if not owner or owner < self._since:
                recorder.connect(event.target, port, self._readers)
            else:
                # It may have been tried before the step's own server was up.
                recorder.note(StoreNote(event.target, port))
            return
        if operation == Operation.HIDDEN:
            recorder.step.unwatched.add(event.program or "a process that barca may not look into")
            return
        if operation == Operation.EXECUTE and event.signature not in NO_FILE:
            recorder.names.add_program(event.target)
            if event.mode & S_ISUID:
                recorder.step.privileged = os.path.basename(event.target)
        if name := self._name(event):
            if operation in (Operation.LIST, Operation.SEARCH):
                self._list(event, name)
            elif operation in (Operation.READ, Operation.EXECUTE, Operation.LOOK, Operation.UPDATE):
                self._use(event, name)
            elif self._starts_database(event, name):
                recorder.note(OpenNote([], OpenFile(name, DatabaseUse.WRITES, MISSING, "", self._owned)))
            else:
                # Git's index is only its cache.
                is_log = operation == Operation.APPEND or in_git_folder(name)
                mode = WriteMode.APPEND if is_log else WriteMode.WHOLE
                recorder.note(Write(name, mode, event.signature, self._owned, event.details or ""))

    def _name(self, event: KernelEvent) -> str | None:
        recorder = self._recorder
        recorder.names.add_program(event.program)
        is_git = os.path.basename(event.program).partition("-")[0] == "git"
        if (is_git and not recorder.starts_programs) or event.signature == SPECIAL:
            return None
        if (database := _database_of(event.target)) and os.path.isfile(database):
            return None
        if event.operation in (Operation.LOOK, Operation.LIST) and self._is_on_search_path(event):
            return None
        spelling, itself = os.fsdecode(event.claim[2]), event.operation == Operation.CHANGE
        name = recorder.names.of_native(event.target, spelling, event.signature != MISSING, itself=itself)
        return None if name and in_git_folder(name) and not is_git else name

    def _starts_database(self, event: KernelEvent, name: str) -> bool:
        """The step that happens to be the first to write to a database stands for its tables, as later ones do."""
        step, path = self._recorder.step, locate(self._recorder.root, name)
        is_new = event.signature == MISSING and path not in step.writes and path not in step.opened
        return is_new and event.target in self._databases

    def _is_on_search_path(self, event: KernelEvent) -> bool:
        """Python programs look through the top of every editable package's checkout for their plugins."""
        if not os.path.basename(event.program).startswith("python") or event.target.endswith(".py"):
            return False
        folders = {event.target, os.path.dirname(event.target)}.intersection(sys.path)
        return (
            any(not f"{folder}/".startswith(self._recorder.root + "/") for folder in folders) and event.pid != self._pid
        )

    def _use(self, event: KernelEvent, name: str) -> None:
        recorder, operation, path = self._recorder, event.operation, locate(self._recorder.root, name)
        step, is_own_process = recorder.step, event.pid == self._pid
        is_own_work = step.wrote_whole(path) if operation == Operation.UPDATE else step.made(path)
        if is_own_work and not self._readers.places:
            return
        if event.signature == FOLDER:
            if not name.startswith(("/", "..")) and name != ".":
                self._read(AccessKind.EXISTS, name, FOLDER)
                if os.path.islink(path):
                    self._read(AccessKind.LINK, name, os.readlink(path))
        elif event.signature == MISSING:
            self._read(AccessKind.EXISTS, name, MISSING)
        elif operation == Operation.UPDATE or (operation == Operation.READ and event.target in self._databases):
            is_known = is_own_process and path in step.opened
            if not (is_known or is_own_work or self._only_prepares(event)):
                use = DatabaseUse.MAY_WRITE if operation == Operation.UPDATE else DatabaseUse.ONLY_READS
                file = OpenFile(name, use, event.database_signature, self._logged_content(event, path), self._owned)
                recorder.note(OpenNote(self._readers.places, file))
        elif operation != Operation.LOOK:
            if path not in step.opened:
                self._read_content(event, name, path)
            elif not is_own_process:
                step.use_tables({EVERY_TABLE}, set())
            if operation == Operation.EXECUTE:
                self._read(AccessKind.MODE, name, mode_state(event.mode))
        elif path not in step.opened and event.target not in self._databases:
            is_explained = is_own_process and (path in recorder.stack.modules or self._is_matched(path))
            if not is_explained and event.target not in self._opened:
                self._glance(event, name, path)

    def _only_prepares(self, event: KernelEvent) -> bool:
        """HDF5 opens a file for update before it writes it anew, and a logger touches the file that it appends to."""
        writes = (Operation.REPLACE,) if event.details else (Operation.REPLACE, Operation.APPEND)
        return any((event.pid, operation, event.target) in self._done for operation in writes)

    def _glance(self, event: KernelEvent, name: str, path: str) -> None:
        size = event.signature.partition(":")[0]
        self._read(AccessKind.MODE, name, mode_state(event.mode))
        if int(size) > _LARGEST_GLANCED_AT:
            self._read(AccessKind.SIZE, name, size)
        else:
            self._read_content(event, name, path, opened=False)

    def _read_content(self, event: KernelEvent, name: str, path: str, *, opened: bool = True) -> None:
        """A file that is only asked about and then written anew has not been changed in place."""
        state, signature = self._recorder.files.content(path)
        state = state if is_same_content(signature, event.signature) else UNSTABLE
        self._read(AccessKind.FILE, name, state, event.signature if opened else "")

    def _logged_content(self, event: KernelEvent, path: str) -> str:
        """Closing a database may move its log into it, which changes only its signature."""
        if event.database_signature == event.signature:
            return ""
        state, signature = self._recorder.files.content(path, True)
        return state if signature == event.database_signature else ""

    def _list(self, event: KernelEvent, name: str) -> None:
        recorder, pattern, members = self._recorder, "*", set(event.details)
        if event.operation == Operation.SEARCH:
            modules = {member for member in members if member.endswith(".py")}
            if modules or event.target in sys.path:
                # Only a program of the project's may look for a module that the step's own code doesn't name.
                if not recorder.starts_programs or (name.startswith("/") and name in sys.path):
                    return
                pattern, members = "*.py", modules
        if not (event.pid == self._pid and self._is_matched(event.target)):
            name = pattern if name == "." else os.path.join(escape(name), pattern)
            self._read(AccessKind.GLOB_ALL, name, recorder.step.pattern_state(AccessKind.GLOB_ALL, name, members))

    def _is_matched(self, path: str) -> bool:
        """Whether a library is looking there for something that its plugin has named."""
        recorder = self._recorder
        return any(f"{path}/".startswith(Glob(recorder.root, *key).prefix) for key in recorder.step.library_patterns)

    def _read(self, kind: str, name: str, state: str, signature: str = "") -> None:
        recorder, readers = self._recorder, self._readers
        if kind not in AccessKind.PATTERNS and recorder.step.made(locate(recorder.root, name)):
            readers = readers._replace(own=False)
        recorder.note(ReadNote(readers, kind, name, state, signature))


def _database_of(path: str) -> str:
    """The database whose log or journal a path would be, or ""."""
    ends = DATABASE_COMPANIONS if path.endswith(DATABASE_COMPANIONS) else ()
    return next((path.removesuffix(end) for end in ends if path.endswith(end)), "")
