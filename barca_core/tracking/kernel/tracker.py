"""Has the kernel watch a process from the moment that Python's own hooks would miss something, and no sooner."""

import sys
from _thread import RLock, get_native_id
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import _lru_cache_wrapper
from importlib import import_module
from io import FileIO
from typing import Any

from barca_core.model.messages import KernelWatch
from barca_core.model.packing import pack
from barca_core.plugin.unmocked import UNWATCHED, os, time
from barca_core.tracking.children import ChildTracker
from barca_core.tracking.kernel.events import EventSpool, ReportedCall
from barca_core.tracking.kernel.signals import guard_against_signals
from barca_core.tracking.recorder import THE_STEP, Note, OpenNote, Readers, ReadNote, Recorder
from barca_core.tracking.stack import Place


class KernelTracker:
    """Installs the filter, and takes its events in. Without a spool, it only knows that it can't."""

    def __init__(self, recorder: Recorder, children: ChildTracker, spool: EventSpool | None) -> None:
        self._recorder, self._children, self._spool = recorder, children, spool
        # Why the kernel can't be asked, once that is known.
        self.obstacle = "" if spool else "only Linux lets it"
        self.watch = KernelWatch.NONE
        # Whether the running step or import is one to install a filter for.
        self.wanted = False
        # The imports and the memos that are under way.
        self._scopes: list[Readers] = []
        self._lock = RLock()
        self._is_preloaded = False
        self._pid, self._since, self._failures = os.getpid(), 0, 0

    def preload(self) -> None:
        """A filter may soon be wanted. The keeper gets ready meanwhile, and forks are spared the imports."""
        if self._spool and not (self.obstacle or self._is_preloaded):
            self._is_preloaded = True
            with suppress(OSError):
                self._spool.channel.send(pack(("preload",)))
            self._recorder.quietly(self._seccomp)

    def forked(self) -> None:
        """This is a new step process or worker. What the daemons of earlier ones do is not its steps' doing."""
        self._pid, self._since = os.getpid(), time.monotonic_ns()

    def begin(self, *, wanted: bool, places: list[Place]) -> None:
        """All that the step reads counts for `places` too."""
        self.wanted, self._scopes = wanted, [Readers(places, True)] if places else []
        if self._spool and self.watch & KernelWatch.FILTERED:
            self._recorder.claims.clear()
            self._spool.take(self._spool.written)
            self._failures = self._spool.failures

    def end(self) -> None:
        self.catch_up()
        if self._spool and self.wanted and self._spool.failures != self._failures:
            self._recorder.note_failure(OSError("some system calls could not be noted"))
        self.wanted = False

    def require(self) -> bool:
        """Something is about to run that Python can't see into. Returns whether the kernel is watching."""
        recorder = self._recorder
        if not (recorder.is_filtered or self.obstacle or os.getpid() != self._pid):
            if self.wanted:
                with self._lock:
                    if not recorder.is_filtered:
                        self.obstacle = recorder.quietly(self._install)
            elif not all(scope.own for scope in self._scopes):
                self.watch |= KernelWatch.BLIND
        return recorder.is_filtered

    @contextmanager
    def scope(self, module: str = "") -> Iterator[None]:
        """What is read in here counts for the memos and statements on the stack, and for the import of a module."""
        recorder = self._recorder
        recorder.observe(self._take_all)
        places, own = recorder.readers()
        scope = Readers([*places, Place(module, 0)], False) if module else Readers(places, own)
        self._scopes.append(scope)
        try:
            yield
        finally:
            recorder.observe(self._take_all)
            if scope in self._scopes:
                self._scopes.remove(scope)

    def catch_up(self) -> None:
        """Take in what has happened so far. It must be noted before whatever this thread does next."""
        spool, recorder = self._spool, self._recorder
        if spool and recorder.is_filtered and not recorder.forward:
            if spool.written != spool.taken and os.getpid() == self._pid:
                with self._lock:
                    end = spool.written
                    try:
                        self._take(spool, end)
                    finally:
                        spool.take(end)
            recorder.claims.pop(get_native_id(), None)

    def _take_all(self) -> None:
        """What children have sent, too, which may have come with no event of the kernel's."""
        self.catch_up()
        with self._lock:
            for _, note in self._notes_of_children():
                self._recorder.note(note)

    def _notes_of_children(self) -> Iterator[tuple[int, Note]]:
        """A child works for the imports and the memos that are under way, which its own stack may not show."""
        taken = self._children.take()
        places, own = self._readers() if taken else THE_STEP
        if self.obstacle and not own:
            # Statements then have no scopes of their own.
            files = {place.file for place in places}
            places += (Place(file, first) for file, first, _ in self._recorder.settings.holders if file in files)
        for moment, note in taken:
            if isinstance(note, ReadNote):
                yield moment, note._replace(readers=Readers(note.readers.places + places, note.readers.own and own))
            else:
                yield moment, note._replace(places=note.places + places) if isinstance(note, OpenNote) else note

    def _take(self, spool: EventSpool, end: int) -> None:
        recorder = self._recorder
        if not self.wanted or end == spool.taken:
            return
        notes = []
        for moment, note in self._notes_of_children():
            if isinstance(note, ReportedCall):
                recorder.note(note)
            else:
                notes.append((moment, note))
        events = [
            event
            for event in spool.peek(end)
            if event.claim not in recorder.claims.get(event.claim[0], ()) and event.born >= self._since
        ]
        notes.reverse()
        if events:
            from barca_core.tracking.kernel.interpreter import EventInterpreter

            interpreter = EventInterpreter(recorder, self._readers(), self._since, events)
            for event in events:
                while notes and notes[-1][0] < event.time:
                    recorder.note(notes.pop()[1])
                interpreter.note(event)
        while notes:
            recorder.note(notes.pop()[1])

    def _readers(self) -> Readers:
        scopes = self._scopes.copy()
        places, own = [place for scope in scopes for place in scope.places], all(scope.own for scope in scopes)
        return Readers(places if own else [*places, *self._called_caches()], own)

    def _called_caches(self) -> Iterator[Place]:
        """A cached function doesn't say when it is called at import, so what is read then may be for any that was."""
        for module in self._recorder.stack.modules.values():
            values = list(getattr(sys.modules.get(module.name), "__dict__", {}).values()) if module.remembers else []
            values += [member for value in values if type(value) is type for member in vars(value).values()]
            for value in (each.__func__ if type(each) in (staticmethod, classmethod) else each for each in values):
                if type(value) is _lru_cache_wrapper and value.cache_info().misses:
                    line = getattr(getattr(value.__wrapped__, "__code__", None), "co_firstlineno", 0)
                    spans = [span for span in module.remembers if span[0] <= line <= span[1]] or module.remembers
                    yield from (Place(module.path, first) for first, _ in spans)

    def _seccomp(self) -> Any:
        seccomp = import_module("barca_core.tracking.kernel.seccomp")
        if not seccomp.unsupported():
            seccomp.program()
        return seccomp

    def _install(self) -> str:
        """Returns why it can't be done, or ""."""
        assert self._spool
        recorder, listener = self._recorder, self._spool.channel
        try:
            seccomp = self._seccomp()
            if unsupported := seccomp.unsupported():
                return str(unsupported)
            listener.send(pack(("probe", self._pid, seccomp.probe_address(), recorder.names.dismissed)))
            if listener.recv(1) != b"y":
                return "one process may not read another's memory here"
            _spare_imports(recorder.stack.installed)
            seccomp.install(listener)
        except (OSError, ImportError, AttributeError) as error:
            return f"the system refused barca's seccomp filter ({getattr(error, 'strerror', None) or error})"
        guard_against_signals()
        self.watch |= KernelWatch.FILTERED
        recorder.is_filtered, recorder.catch_up, self._failures = True, self.catch_up, self._spool.failures
        self._spool.take(self._spool.written)
        return ""


def _spare_imports(installed: tuple[str, ...]) -> None:
    """Keep the thousands of calls of a large import from being stopped. No public hook reaches them."""
    machinery: Any = sys.modules["_frozen_importlib_external"]
    get_data = machinery.FileLoader.get_data

    def get_data_unwatched(loader: Any, path: str) -> Any:
        if not str(path).startswith(installed):
            return get_data(loader, path)
        with FileIO(os.open(path, os.O_RDONLY, dir_fd=UNWATCHED)) as file:
            return file.readall()

    def stat_unwatched(path: str, stat: Any = machinery._os.stat) -> Any:
        return stat(path, dir_fd=UNWATCHED) if type(path) is str and path[:1] == "/" else os.stat(path)

    machinery._path_stat, machinery.FileLoader.get_data = stat_unwatched, get_data_unwatched
