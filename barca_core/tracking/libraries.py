"""Turns what library plugins tell into notes. A path that native code is given may stand for many files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from barca_core.model.messages import NO_STEP, SAME_NODE
from barca_core.model.results import MISSING, AccessKind
from barca_core.model.table_use import table_mark
from barca_core.plugin.files import locate, look
from barca_core.plugin.globs import Glob, escape, is_pattern
from barca_core.plugin.tracking import Afterwards, Caller, DatabaseUse, Handler, Tracking, local_paths
from barca_core.plugin.unmocked import os
from barca_core.tracking.names import PathNames
from barca_core.tracking.recorder import Readers, Recorder, RecordsNote, StoreNote, TablesNote


class LibraryRecorder(Tracking):
    """The recorder as one library's plugin sees it. `Tracking` documents the methods."""

    def __init__(self, recorder: Recorder, package: str) -> None:
        self._recorder, self._package = recorder, package

    def wrap(self, owner: Any, names: str, handler: Handler, *, in_callers_scope: bool = False) -> None:
        self._recorder.wrap(owner, names, handler, self._package if in_callers_scope else "")

    def observe(self, function: Callable[..., object], *args: Any) -> None:
        self._recorder.observe(function, *args)

    def caller(self) -> Caller | None:
        return self._recorder.caller()

    def read(self, path: object, *, globs: bool = False) -> None:
        recorder = self._recorder
        # First, since loading an input comes this way too, and looking at the stack is costly.
        if not (paths := [each for each in local_paths(path) if not each.startswith(recorder.names.dismissed)]):
            return
        places, own = recorder.readers()
        if (places or recorder.tracks) and self.caller():
            readers = Readers(places, own and recorder.tracks)
            for each in paths:
                for kind, name in expand(
                    recorder.names, each, globs, AccessKind.GLOB_ALL if globs else AccessKind.GLOB
                ):
                    recorder.read_for(readers, kind, name, lazy=kind in AccessKind.PATTERNS)
                    if kind in AccessKind.PATTERNS:
                        recorder.step.library_patterns.add((kind, name))

    def read_size(self, path: object) -> None:
        for name in self._names(path):
            self._recorder.read(AccessKind.SIZE, name)

    def list_matches(self, pattern: object) -> None:
        for name in filter(None, map(self._recorder.names.of_pattern, local_paths(pattern))) if self.caller() else ():
            self._recorder.read(AccessKind.GLOB_ALL, name, lazy=True)
            self._recorder.step.library_patterns.add((AccessKind.GLOB_ALL, name))

    def write(self, path: object) -> Afterwards:
        recorder, names = self._recorder, self._begin_writing(path)
        before = _signatures_below(recorder.root, names)

        def find_files() -> None:
            after = _signatures_below(recorder.root, names)
            for file in before.keys() | after.keys():
                if before.get(file) != after.get(file):
                    recorder.write(file, before=before.get(file, MISSING))

        return find_files

    def write_in(self, folder: object) -> Callable[[object], None]:
        is_recorded = bool(self._begin_writing(folder))

        def add(path: object) -> None:
            for name in filter(None, map(self._recorder.names.of, local_paths(path))) if is_recorded else ():
                self._recorder.write(name, before=MISSING)

        return add

    def open_database(self, path: object, use: DatabaseUse) -> str | None:
        for name in self._names(path):
            self._recorder.has_databases = True
            self._recorder.open(name, use, by=self._package)
            return name
        return None

    def use_database(self, name: str, use: DatabaseUse) -> None:
        self._recorder.open(name, use, by=self._package)

    def use_tables(self, read: Iterable[str] = (), written: Iterable[str] = ()) -> None:
        recorder = self._recorder
        if recorder.has_databases:
            step = recorder.step
            marks = [set(map(table_mark, names)) for names in (read, written)]
            if places := recorder.readers().places:
                # What is remembered may come from any of them.
                recorder.depend(AccessKind.TABLES, "", "", Readers(places, False))
            if step.tables is None or not (marks[0] <= step.tables[0] and marks[1] <= step.tables[1]):
                recorder.note(TablesNote(*marks))

    def read_variable(self, name: str) -> None:
        if self.caller():
            self._recorder.read_variable(name)

    def read_variables(self, pattern: str) -> None:
        if self.caller():
            self._recorder.read_variable(pattern, AccessKind.VARIABLES_LIKE)

    def depend(self, kind: str, name: str, state: str | None = None) -> None:
        if self.caller():
            self._recorder.depend(kind, name, state)

    def states(self, kind: str, names: Sequence[str]) -> Sequence[str] | None:
        recorder = self._recorder
        counts = self.caller() and (recorder.tracks or recorder.readers().places)
        return recorder.kind(kind).states(names) if counts else None

    def recheck(self, kind: str, altered: Callable[[str], bool]) -> None:
        reads = self._recorder.step.reads
        if names := [name for each, name in list(reads) if each == kind and altered(name)]:
            states = self._recorder.kind(kind).states(names)
            reads.update(((kind, name), str(state)) for name, state in zip(names, states, strict=True))

    def masked(self, text: str) -> str:
        return self._recorder.credentials.mask(text)

    def use_time_zone(self) -> None:
        if self.caller():
            self._recorder.read_time_zone()

    def use_object_store(self, host: str, port: int) -> None:
        self._recorder.note(StoreNote(host, port))

    def keep_records(self, path: object) -> None:
        for name in filter(None, map(self._recorder.names.of, local_paths(path))):
            self._recorder.note(RecordsNote(name))

    def use_database_server(self) -> None:
        if self.caller():
            self._recorder.depend(AccessKind.EXTERNAL, "a database driver", "")
            if self._recorder.tracks and self._recorder.readers().own:
                # A pool may hand the connection to the node's next key.
                self._recorder.lasting[AccessKind.EXTERNAL, "a database driver"] = ""

    def follow_spawned(self, module: Any) -> None:
        self._recorder.follow_spawned(module)

    def current_step(self) -> object:
        return self._recorder.step

    def at_step_end(self, function: Afterwards) -> None:
        if function not in (waiting := self._recorder.step.at_end):
            waiting.append(function)

    def leave_state(self, *, repeatable: bool) -> None:
        if self._recorder.readers().own:
            self._recorder.fit_for = max(self._recorder.fit_for, SAME_NODE if repeatable else NO_STEP)

    def _names(self, path: object) -> list[str]:
        caller = self.caller()
        return [name for each in local_paths(path) if (name := self._recorder.names.of(each, caller))] if caller else []

    def _begin_writing(self, path: object) -> list[str]:
        names = list(filter(None, map(self._recorder.written_name, local_paths(path))))
        for name in names:
            self._recorder.write(name)
            self._recorder.step.library_patterns.add((AccessKind.GLOB_ALL, os.path.join(escape(name), "**")))
        return names


def expand(names: PathNames, path: str, globs: bool = True, kind: str = AccessKind.GLOB) -> Iterator[tuple[str, str]]:
    """The kind and name of each read behind a path: one file, all those in a folder, or a glob's matches."""
    if globs and is_pattern(path):
        patterns = [path]
        if os.path.isfile(path) and (name := names.of(path)):
            yield AccessKind.FILE, name
    elif name := names.of(path):
        patterns = [os.path.join(escape(path), "**")] if os.path.isdir(path) else []
        yield AccessKind.EXISTS if patterns else AccessKind.FILE, name
    else:
        return
    for text in patterns:
        if name := names.of_pattern(text):
            yield kind, name
            pattern = Glob(names.root, kind, name)
            folder = os.path.relpath(pattern.folder) if text.startswith("..") else pattern.folder
            for member in pattern.members():
                if not member.endswith("/"):
                    if file := names.of(os.path.join(folder, member)):
                        yield AccessKind.FILE, file
                elif "**" not in pattern.parts:
                    patterns.append(os.path.join(escape(os.path.join(folder, member)), "**"))


def _signatures_below(root: str, names: list[str]) -> dict[str, str]:
    signatures = {}
    for name in names:
        top = locate(root, name)
        for folder, folders, files in os.walk(top):
            folders[:] = (each for each in folders if each != ".barca")
            for entry in (*folders, *files):
                path = os.path.join(folder, entry)
                signatures[os.path.normpath(name + path[len(top) :])] = look(path).signature
    return signatures
