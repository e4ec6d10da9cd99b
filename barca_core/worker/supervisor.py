"""Runs a worker's jobs in forks of it, so that the worker itself only ever imports.

A fork, the *step process*, talks to the scheduler over the worker's own channel, and goes on taking jobs for as long as
it is unchanged. One that holds a node's memo is parked until that node's next job. Any other ends, and the next job
gets a new fork. A worker that can't be forked safely runs its jobs itself, and says when it has to be replaced.
"""

import os
import select
import signal
import sys
from _socket import socketpair
from collections import Counter
from contextlib import suppress
from typing import Any

from barca_core.host.leaving import leave
from barca_core.model.messages import DONE, RELEASE, STOP, Channel, Reuse
from barca_core.model.tuples import NamedTuple
from barca_core.worker.context import WorkerContext
from barca_core.worker.copies import Copied, Copier
from barca_core.worker.isolation.monitor import LibraryNeeded
from barca_core.worker.jobs import JobRequest
from barca_core.worker.lines import run_line
from barca_core.worker.process_tree import die_with, exit_status
from barca_core.worker.spin_wait import SpinWait

# How long a step process may take over its exit handlers and threads.
_EXIT_SECONDS = 3
_POLL_SECONDS = 0.2
# From a step process: (_TAKEN, module) says that it runs the jobs of that module, which the worker need not import.
_TAKEN = "taken"


class _Handover(NamedTuple):
    """What a step process says when it gives the channel back."""

    parked: bool = False
    # What the worker is to send for it once it has ended, or else a message that it has read and can't act on.
    unsent: bytes = b""
    message: Any = None
    # What later forks should not have to repeat.
    late_imports: Any = ()
    digests: Any = ()


class _StepProcess(NamedTuple):
    """A fork of the worker, with the socket between the two."""

    pid: int
    control: Channel


class Supervisor:
    """A worker's main loop."""

    def __init__(self, context: WorkerContext, copier: Copier) -> None:
        self._context = context
        self._copier = copier
        self._channel = context.channel
        self._spin_wait = SpinWait()
        self._parked: dict[str, _StepProcess] = {}
        self._running: _StepProcess | None = None
        self._exiting: list[int] = []
        # The libraries that step processes have imported, in order: by node, and with how many have.
        self._late_by_node: dict[str, list[str]] = {}
        self._late_counts: Counter[str] = Counter()

    def serve(self) -> None:
        handler = signal.getsignal(signal.SIGINT)
        try:
            while True:
                try:
                    return self._take_jobs()
                except Copied:
                    signal.signal(signal.SIGINT, handler)
                    self._disown_processes()
                    self._parked.clear()
        finally:
            self._copier.close()
            for node_id in list(self._parked):
                self._release(node_id)

    def _take_jobs(self) -> None:
        message: Any = None
        while not self._context.interrupted:
            if (message := message or self._receive()) == STOP:
                return
            if message[0] == RELEASE:
                self._release(message[1])
                message = None
            elif process := self._parked.pop((job := JobRequest(message)).node_id, None):
                message = self._lend(job, process)
            else:
                message = self._start(job)

    def _wait(self, channel: Channel, seconds: float | None) -> bool:
        """Whether the channel has news. Meanwhile the worker may be asked for a copy of itself."""
        if not channel.has_news():
            ready = select.select([channel.descriptor, *self._copier.descriptors()], [], [], seconds)[0]
            if ready and channel.descriptor not in ready and self._copier.descriptors():
                self._exiting += self._copier.answer([*self._exiting, *(each.pid for each in self._processes())])
        return channel.has_news()

    def _processes(self) -> list[_StepProcess]:
        return [*self._parked.values(), *filter(None, [self._running])]

    def _disown_processes(self) -> None:
        """In a fork of the worker."""
        for process in self._processes():
            os.close(process.control.descriptor)
        self._running, self._exiting = None, []

    def _receive(self) -> Any:
        if self._context.alone:
            self._spin_wait.keep(self._channel.has_news)
        while self._copier.is_open and not self._wait(self._channel, None):
            pass
        return self._channel.receive()

    def _start(self, job: JobRequest) -> Any:
        """Returns a message that is still to be acted on."""
        context, monitor = self._context, self._context.monitor
        # A signal that came before this process had its handler is lost, but the message that precedes it is not.
        if self._channel.has_news():
            return STOP
        if monitor.can_fork:
            # Importing what one other node needed may be a waste, so it takes two.
            often = [name for name, count in self._late_counts.items() if count > 1]
            if late := [name for name in (*often, *self._late_by_node.pop(job.node_id, ())) if name not in sys.modules]:
                monitor.import_ahead(late)
            job.prepare(context)
        if job.node:
            self._copier.modules.add(job.node.module)
            self._copier.effects.update(job.node.effects)
        if not monitor.can_fork or context.owns_files or monitor.identity.has_asked:
            self._copier.close()
        if monitor.can_fork and not context.interrupted:
            return self._lend(job, None)
        answer = job.run(context)
        context.write_behind.flush()
        return self._channel.send((DONE, *answer))

    def _lend(self, job: JobRequest, process: _StepProcess | None) -> Any:
        """Leave the channel to a step process, or to a new one, until it gives it back."""
        context = self._context
        handler = signal.signal(signal.SIGINT, lambda *_: setattr(context, "interrupted", True))
        if process:
            with suppress(ConnectionError):
                process.control.send(job.message)
        else:
            process = self._fork(job, handler)
        self._running = process
        while (said := self._hear(process))[0] in (RELEASE, _TAKEN):
            (self._release if said[0] == RELEASE else self._copier.modules.add)(said[1])
        self._running = None
        handover = _Handover(*said)
        self._late_by_node.setdefault(job.node_id, []).extend(handover.late_imports)
        self._late_counts.update(handover.late_imports)
        context.learn(handover.digests)
        if handover.parked:
            self._parked[handover.message] = process
        else:
            self._await_exit(process)
        signal.signal(signal.SIGINT, handler)
        self._channel.send_frames(handover.unsent)
        return None if handover.parked else handover.message

    def _fork(self, job: JobRequest, handler: Any) -> _StepProcess:
        ours, theirs = (Channel(end.detach()) for end in socketpair())
        self._exiting = [pid for pid in self._exiting if exit_status(pid, os.WNOHANG) is None]
        if pid := self._context.fork():
            os.close(theirs.descriptor)
            return _StepProcess(pid, ours)
        try:
            self._context.become_step_process(theirs)
            os.close(ours.descriptor)
            self._disown_processes()
            self._copier.close()
            signal.signal(signal.SIGINT, handler)
            self._serve_as_step_process(job, theirs)
        except (EOFError, KeyboardInterrupt, ConnectionError):
            with suppress(OSError):
                theirs.send(_Handover(message=STOP))
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            leave(1, close_files=True)

    def _serve_as_step_process(self, job: JobRequest, control: Channel) -> None:
        context, channel = self._context, self._channel

        def hand_over(**fields: Any) -> None:
            late, context.monitor.late_imports = context.monitor.late_imports, []
            control.send(_Handover(late_imports=late, digests=context.learned(), **fields))

        while not context.interrupted:
            answer = run_line(context, job, self._can_take)
            ends = answer.reuse == Reuse.NO_STEP or context.interrupted
            channel.send_with_next((DONE, *answer._replace(reuse=Reuse.ANY_STEP, restarted=ends)))
            if ends:
                # Nothing that follows may find a file that it still holds, or miss what its exit handlers write.
                return hand_over(unsent=channel.take_unsent())
            channel.send_frames(b"")
            if answer.reuse == Reuse.SAME_NODE:
                hand_over(parked=True, message=job.node_id)
                if (message := control.receive()) == STOP:
                    return None
                job = JobRequest(message)
                continue
            while (message := self._receive())[0] == RELEASE:
                control.send(message)
            if message == STOP or not self._can_take(job := JobRequest(message)):
                return hand_over(message=STOP if channel.has_news() else message)
            if job.node and job.node.module not in self._copier.modules:
                self._copier.modules.add(job.node.module)
                control.send((_TAKEN, job.node.module))
        return hand_over(message=STOP)

    def _can_take(self, job: JobRequest) -> bool:
        """A job that is likely to end its process gets a new one, and so does one whose imports are costly."""
        node, context = job.node, self._context
        if node is None:
            return True
        if node.id in self._parked or node.isolation or not context.tracker.can_run(node):
            return False
        if node.module not in sys.modules and (node.effects or node.holders):
            return False
        try:
            reach = job.prepare(context)
        except LibraryNeeded:
            return False
        return reach is not None and not (reach.has_memo or reach.doubt())

    def _hear(self, process: _StepProcess) -> Any:
        """If the process dies, so does the worker, in the same way. The scheduler then says how, and clears up."""
        control, status = process.control, None
        with suppress(EOFError):
            # A child that native code has forked can keep the socket open.
            while status is None and not self._wait(control, _POLL_SECONDS):
                status = exit_status(process.pid, os.WNOHANG)
            if control.has_news():
                return control.receive()
        die_with(exit_status(process.pid, 0) if status is None else status)

    def _release(self, node_id: str) -> None:
        if process := self._parked.pop(node_id, None):
            with suppress(ConnectionError):
                process.control.send(STOP)
            self._await_exit(process)

    def _await_exit(self, process: _StepProcess) -> None:
        """It closes its files last. Freeing its memory takes longer, which the worker never waits for."""
        control = process.control
        while (ready := select.select([control.descriptor], [], [], _EXIT_SECONDS)[0]) and control.fill():
            pass
        if not ready:
            os.kill(process.pid, signal.SIGKILL)
        os.close(control.descriptor)
        self._exiting.append(process.pid)
