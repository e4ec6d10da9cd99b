"""Carries the notes of a step's children, such as a `multiprocessing` pool, to its worker."""

import marshal
import os
from _thread import get_ident
from io import BytesIO
from typing import IO, Any

from barca_core.tracking.recorder import Recorder


class Forks:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # A file with no name that children append to. A pipe would fill up while the step waits for them.
        self.spool: IO[bytes] | None = None
        self._taken = 0
        self._forking_worker = False

    def install(self) -> None:
        os.register_at_fork(before=self._before_fork, after_in_child=self.in_child)
        self._recorder.spool = self._prepare

    def fork_worker(self) -> int:
        self._forking_worker = True
        try:
            pid = os.fork()
        finally:
            self._forking_worker = False
        if not pid and self.spool:
            self.spool.close()
            self.spool, self._taken = None, 0
        return pid

    def _before_fork(self) -> None:
        if not self._forking_worker:
            self._recorder.observe(self._prepare)

    def drain(self) -> None:
        if self.spool and not self._recorder.forward:
            waiting = os.fstat(self.spool.fileno()).st_size - self._taken
            notes = BytesIO(os.pread(self.spool.fileno(), waiting, self._taken))
            self._taken += waiting
            while notes.tell() < waiting:
                self._recorder.note(*marshal.load(notes))

    def _prepare(self) -> int:
        if self.spool is None:
            import fcntl
            import tempfile

            self.spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            fcntl.fcntl(self.spool, fcntl.F_SETFL, os.O_APPEND)
        return self.spool.fileno()

    def in_child(self) -> None:
        self._recorder.forward = None if self._forking_worker else self._send
        self._recorder.step_thread = get_ident()

    def _send(self, note: tuple[Any, ...]) -> None:
        if self.spool:
            self.spool.write(marshal.dumps(note))
