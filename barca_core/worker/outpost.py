"""A worker on a machine that has no checkout and shares no disk with the command.

It stands between the scheduler and an ordinary worker. It gives that one an empty root, brings its inputs and takes its
results away. Whatever could come out differently here is answered with a RUN_LOCALLY fault, and the scheduler then
runs the step beside the command.
"""

import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from threading import Lock, Thread
from typing import Any

from barca_core.host.interfaces import Launch
from barca_core.model.messages import DONE, OBJECTION, OUTCOME, Answer, Channel, Fault, FaultKind, Outcome, Setup
from barca_core.model.packing import pack
from barca_core.model.results import MISSING, FileChange
from barca_core.worker.outpost_storage import OutpostStorage, Unavailable
from barca_core.worker.process import LocalWorker


class Outpost:
    """A `Worker`, for an executor whose `shares_disk` is false."""

    def __init__(self, folder: str | None = None) -> None:
        """It keeps its files in a new folder inside `folder`, and removes that when it is closed."""
        self._base = os.path.realpath(tempfile.mkdtemp(prefix="barca-", dir=folder))
        self._root = ""
        self._worker = worker = LocalWorker(Launch(self._base, dict(os.environ), may_fork=False))
        self.stdout, self.stderr = worker.stdout, worker.stderr
        self.interrupt, self.kill, self.poll = worker.interrupt, worker.kill, worker.poll
        theirs, self._socket = socket.socketpair()
        self.channel = theirs.detach()
        # A copy, since a thread may still be in a transfer when the worker is closed.
        self._engine, self._inner = Channel(self._socket.fileno()), Channel(os.dup(worker.channel))
        self._answering = Lock()
        self._storage: OutpostStorage | None = None
        # Why the job in hand must not count, such as what one of its branches met.
        self._objection = ""
        Thread(target=self._stand_between, daemon=True).start()

    def close(self) -> None:
        self._worker.close()
        os.close(self.channel)
        shutil.rmtree(self._base, ignore_errors=True)

    def _stand_between(self) -> None:
        downward = Thread(target=self._pump, args=(self._engine, self._from_engine), daemon=True)
        downward.start()
        self._pump(self._inner, self._from_worker)
        downward.join()
        self._socket.close()
        os.close(self._inner.descriptor)

    def _pump(self, channel: Channel, handle: Callable[[Any], None]) -> None:
        try:
            with suppress(EOFError, ConnectionError):
                while True:
                    handle(channel.receive())
        finally:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _from_engine(self, message: Any) -> None:
        if message[0] == "outpost":
            self._inner.send(("setup", *self._set_up(Setup(*message[2:]), message[1])))
        elif message[0] == "outpost job" and self._storage:
            _, versions, inputs, request = message
            self._objection = ""
            try:
                self._storage.require(versions)
                self._storage.bring(inputs)
            except Unavailable as why:
                self._answer((DONE, *Answer(None, Fault(FaultKind.RUN_LOCALLY, str(why)))))
            else:
                self._inner.send(request)
        else:
            for answer in (Answer(*each) for each in message if type(each) is tuple):
                if answer.fault and Fault(*answer.fault).kind == FaultKind.RUN_LOCALLY:
                    self._objection = Fault(*answer.fault).message
            self._inner.send(message)

    def _set_up(self, setup: Setup, address: Any) -> Setup:
        # As deep as the checkout, so that a path built upwards from `__file__` stays where it can be recognized.
        self._root = os.path.normpath(self._base + setup.root)
        state = f"{self._root}/.barca"
        os.makedirs(state)
        self._storage = OutpostStorage(setup.registry, address, state)
        environ = {**os.environ, **setup.environ}
        return setup._replace(
            root=self._root,
            state=state,
            scratch=f"{state}/tmp",
            # A declared variable that the command lacks comes as None.
            environ={name: value for name, value in environ.items() if value is not None},
            path=[entry for entry in sys.path if os.path.isabs(entry)],
        )

    def _from_worker(self, message: Any) -> None:
        if message[0] == OBJECTION:
            self._objection = message[1]
            return
        if message[0] == OUTCOME and self._storage:
            outcome = Outcome(*message[1:])
            try:
                self._check(outcome.fault, outcome.report)
                carried = outcome.result and pack((outcome.result, self._storage.export(outcome.result)))
                outcome = outcome._replace(result=carried)
            except Unavailable as why:
                outcome = Outcome(outcome.row, outcome.seconds, b"", Fault(FaultKind.RUN_LOCALLY, str(why)), None)
            message = (OUTCOME, *outcome)
        elif message[0] == DONE:
            answer = Answer(*message[1:])
            try:
                self._check(answer.fault, answer.report)
            except Unavailable as why:
                message = (DONE, *Answer(None, Fault(FaultKind.RUN_LOCALLY, str(why))))
        self._answer(message)

    def _answer(self, message: object) -> None:
        with self._answering:
            self._engine.send(message)

    def _check(self, fault: Any, report: Any) -> None:
        if fault and (fault := Fault(*fault)).kind in (FaultKind.LOST, FaultKind.USAGE, FaultKind.INFRA):
            self._objection = fault.message.partition("\n")[0]
        if report:
            self._objection = self._objection or next(iter(self._checkout_accesses(*report[:2])), "")
        if self._objection:
            raise Unavailable(self._objection)

    def _checkout_accesses(self, accesses: Sequence[Any], edits: Sequence[Any]) -> Iterable[str]:
        """What the step did here that it meant to do in the checkout. The scheduler checks its other reads."""
        inside = self._base + "/"
        for edit in (FileChange(*each) for each in edits):
            if edit.path.startswith(inside) and (edit.before, edit.after) != (MISSING, MISSING):
                yield f"it writes {os.path.relpath(edit.path, self._root)}"
        for _, name, _ in accesses:
            if f"{name}/".startswith(inside):
                yield f"it reads {os.path.relpath(name, self._root)}"
