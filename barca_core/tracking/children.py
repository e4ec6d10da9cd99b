"""Carries the notes of a step's children, such as a `multiprocessing` pool, to its worker."""

import fcntl
from _thread import get_ident
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO, FileIO
from types import ModuleType
from typing import Any

from barca_core.plugin.tracking import Afterwards, LibraryCall
from barca_core.plugin.unmocked import os, time
from barca_core.tracking.kernel.events import nameless_file
from barca_core.tracking.recorder import Note, Recorder


class ChildTracker:
    """Collects the reads and writes of a step's Python child processes.

    They append their notes to the spool, a file with no name. A pipe would fill up while the step waits.
    A child that starts as a fresh interpreter calls `start_child`, with the spool and what the recorder started with.
    """

    def __init__(self, recorder: Recorder, start_child: Callable[..., None]) -> None:
        self._recorder, self._start_child = recorder, start_child
        self._spool: FileIO | None = None
        self._taken = 0
        self._forking_worker = False

    @property
    def has_started(self) -> bool:
        """Whether this process has started a child that may import packages."""
        return self._spool is not None or self._recorder.starts_programs

    def install(self) -> None:
        os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

    def patch_spawning(self, module: ModuleType, before: Callable[[], object]) -> None:
        def handler(call: LibraryCall) -> Afterwards:
            before()
            # The child unpickles all of this before it runs anything, and ignores an entry that it doesn't know.
            return lambda: call.result and call.result.update(barca=self)

        self._recorder.wrap(module, "get_preparation_data", handler)

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        recorder = self._recorder
        modules = [module._replace(code=b"") for module in recorder.stack.modules.values()]
        spool = DupFd(recorder.quietly(self._open_spool).fileno())
        start = dict(recorder.environ), modules, recorder.settings, recorder.is_filtered
        return self._start_child, (spool, recorder.root, recorder.registry, recorder.node, *start)

    def fork_worker(self) -> int:
        self._forking_worker = True
        try:
            pid = os.fork()
        finally:
            self._forking_worker = False
        if not pid and self._spool:
            self._spool.close()
            self._spool, self._taken = None, 0
        return pid

    def report_to(self, spool: FileIO) -> None:
        """This process is a child of the step."""
        from pickle import dumps

        def send(note: Note) -> None:
            spool.write(dumps((time.monotonic_ns(), note)))

        self._spool, self._recorder.forward = spool, send

    def take(self) -> list[tuple[int, Note]]:
        """What children have sent since the last time, each with its `time.monotonic_ns`."""
        notes = []
        if self._spool and not self._recorder.forward:
            from pickle import UnpicklingError, load

            start, descriptor = self._taken, self._spool.fileno()
            waiting = BytesIO(os.pread(descriptor, os.fstat(descriptor).st_size - start, start))
            # The last one may be half written.
            with suppress(EOFError, UnpicklingError):
                while True:
                    notes.append(load(waiting))
                    self._taken = start + waiting.tell()
        return notes

    def _before_fork(self) -> None:
        if not self._forking_worker:
            self._recorder.observe(self._open_spool)

    def _after_fork(self) -> None:
        self._recorder.step_thread = get_ident()
        if self._spool and not self._forking_worker:
            self.report_to(self._spool)

    def _open_spool(self) -> FileIO:
        if self._spool is None:
            self._spool = nameless_file(self._recorder.environ.get("TMPDIR", ""))
            fcntl.fcntl(self._spool, fcntl.F_SETFL, os.O_APPEND)
        return self._spool
