"""A worker on a machine that has no checkout and shares no disk with the command.

It stands between the scheduler and an ordinary worker. It gives that one an empty root, brings its inputs and takes its
results away. Whatever could come out differently here is answered with an AWAY fault, and the scheduler runs the step
itself.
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
from barca_core.model.messages import AWAY, DONE, OUTCOME, Answer, Channel, Fault, Outcome, Setup
from barca_core.model.packing import pack
from barca_core.model.results import Edit
from barca_core.tracking.states import MISSING
from barca_core.worker.process import LocalWorker
from barca_core.worker.supplies import Supplies, Unavailable


class Outpost:
    """A `Worker`, for an executor whose `shares_disk` is false."""

    def __init__(self, folder: str | None = None) -> None:
        """It keeps its files in a new folder inside `folder`, and removes that when it is closed."""
        self._base = os.path.realpath(tempfile.mkdtemp(prefix="barca-", dir=folder))
        self._root = ""
        self._worker = worker = LocalWorker(Launch(self._base, dict(os.environ), may_fork=False))
        self.stdout, self.stderr = worker.stdout, worker.stderr
        self.guard, self.interrupt, self.kill, self.poll = worker.guard, worker.interrupt, worker.kill, worker.poll
        theirs, self._socket = socket.socketpair()
        self.channel = theirs.detach()
        # A copy, since a thread may still be in a transfer when the worker is closed.
        self._engine, self._inner = Channel(self._socket.fileno()), Channel(os.dup(worker.channel))
        self._answering = Lock()
        self._supplies: Supplies | None = None
        # Why the job in hand must not count, such as what one of its branches met.
        self._doubt = ""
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
        elif message[0] == "away" and self._supplies:
            _, versions, inputs, request = message
            self._doubt = ""
            try:
                self._supplies.require(versions)
                self._supplies.bring(inputs)
            except Unavailable as why:
                self._answer((DONE, *Answer(None, Fault(AWAY, str(why)))))
            else:
                self._inner.send(request)
        else:
            for answer in (Answer(*each) for each in message if type(each) is tuple):
                if answer.fault and answer.fault[0] == AWAY:
                    self._doubt = answer.fault[1]
            self._inner.send(message)

    def _set_up(self, setup: Setup, address: Any) -> Setup:
        # As deep as the checkout, so that a path built upwards from `__file__` stays where it can be recognized.
        self._root = os.path.normpath(self._base + setup.root)
        state = f"{self._root}/.barca"
        os.makedirs(state)
        self._supplies = Supplies(setup.registry, address, state)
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
        if message[0] == AWAY:
            self._doubt = message[1]
            return
        if message[0] == OUTCOME and self._supplies:
            outcome = Outcome(*message[1:])
            try:
                self._vouch(outcome.fault, outcome.report)
                carried = outcome.result and pack((outcome.result, self._supplies.take_away(outcome.result)))
                outcome = outcome._replace(result=carried)
            except Unavailable as why:
                outcome = Outcome(outcome.row, outcome.seconds, b"", Fault(AWAY, str(why)), None)
            message = (OUTCOME, *outcome)
        elif message[0] == DONE:
            answer = Answer(*message[1:])
            try:
                self._vouch(answer.fault, answer.report)
            except Unavailable as why:
                message = (DONE, *Answer(None, Fault(AWAY, str(why))))
        self._answer(message)

    def _answer(self, message: object) -> None:
        with self._answering:
            self._engine.send(message)

    def _vouch(self, fault: Any, report: Any) -> None:
        if fault and fault[0] in ("lost", "usage", "infra"):
            self._doubt = fault[1].partition("\n")[0]
        if report:
            self._doubt = self._doubt or next(iter(self._strays(*report[:2])), "")
        if self._doubt:
            raise Unavailable(self._doubt)

    def _strays(self, accesses: Sequence[Any], edits: Sequence[Any]) -> Iterable[str]:
        """What the step did here that it meant to do in the checkout. The scheduler checks its other reads."""
        inside = self._base + "/"
        for edit in (Edit(*each) for each in edits):
            if edit.path.startswith(inside) and (edit.before, edit.after) != (MISSING, MISSING):
                yield f"it writes {os.path.relpath(edit.path, self._root)}"
        for _, name, _ in accesses:
            if f"{name}/".startswith(inside):
                yield f"it reads {os.path.relpath(name, self._root)}"
