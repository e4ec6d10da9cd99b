"""Answers the stopped calls of a worker's processes, and keeps answering for a daemon that outlives the worker."""

import select
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from barca_core.plugin.unmocked import os
from barca_core.tracking.kernel import seccomp
from barca_core.tracking.kernel.calls import CallDecoder, process_of
from barca_core.tracking.kernel.events import EventSpool


class FilterListener:
    """Runs in a keeper. Copies of a worker inherit its filter, so a call is told to be one's by its session."""

    def __init__(self, poll: select.poll) -> None:
        self._poll = poll
        self._names = {} if seccomp.unsupported() else seccomp.call_names()
        self._dismissed: tuple[bytes, ...] = ()
        self._decoders: dict[EventSpool, CallDecoder] = {}
        self._sessions: dict[int, EventSpool] = {}
        # The filters that have a stand-in, which takes over when this pipe closes.
        self._covered: set[int] = set()
        self._lifeline = os.pipe()

    def probe(self, spool: EventSpool, worker: int, pid: int, address: int, dismissed: Sequence[str]) -> bool:
        """Whether a process of the worker can be listened to."""
        self._dismissed = tuple(map(os.fsencode, dismissed))
        try:
            seccomp.read(pid, address, 1)
            os.readlink(f"/proc/{pid}/cwd")
            self.add_worker(spool, worker, os.getsid(pid))
        except OSError:
            return False
        return True

    def add_worker(self, spool: EventSpool, worker: int, session: int) -> None:
        self._decoders.setdefault(spool, CallDecoder(spool, worker)).dismissed = self._dismissed
        self._sessions[session] = spool

    def forget(self, spool: EventSpool) -> None:
        """Its worker has ended. The calls of a daemon that it leaves are only let through."""
        self._decoders.pop(spool, None)

    def add_filter(self, descriptor: int) -> None:
        seccomp.wake_on_same_core(descriptor)
        self._poll.register(descriptor, select.POLLIN)

    def answer(self, descriptor: int, state: int) -> None:
        if state & select.POLLHUP:
            self._poll.unregister(descriptor)
            self._covered.discard(descriptor)
            os.close(descriptor)
            return
        try:
            call, thread, number, *arguments = seccomp.receive(descriptor)
            session = os.getsid(thread)
        except OSError:
            return
        spool = self._sessions.get(session)
        try:
            if (name := self._names[number]) in ("setsid", "setpgid"):
                self._cover(descriptor)
                if name == "setsid":
                    self._sessions[process_of(thread)] = self._sessions[session]
            elif decoder := self._decoders.get(self._sessions[session]):
                decoder.decode(thread, name, arguments)
        except Exception:
            for each in self._decoders:
                if spool in (each, None):
                    each.add_failure()
        seccomp.resume(descriptor, call)

    def _cover(self, descriptor: int) -> None:
        """A process is leaving the worker's group, so it may live on. With no listener, it could open no file."""
        if descriptor not in self._covered:
            self._covered.add(descriptor)
            if not (pid := os.fork()):
                try:
                    os.setsid()
                    if not os.fork():
                        _stand_in(descriptor, self._lifeline[0])
                finally:
                    os._exit(0)
            os.waitpid(pid, 0)


def _stand_in(descriptor: int, lifeline: int) -> NoReturn:
    """Let every call through once the listener has gone, until no process has the filter."""
    signal.set_wakeup_fd(-1)
    os.chdir("/")
    for other in set(map(int, os.listdir("/proc/self/fd"))) - {descriptor, lifeline}:
        with suppress(OSError):
            os.close(other)
    poll = select.poll()
    poll.register(descriptor, 0)
    poll.register(lifeline, select.POLLIN)
    while True:
        for ready, state in poll.poll():
            if ready == lifeline:
                poll.unregister(lifeline)
                poll.modify(descriptor, select.POLLIN)
            elif state & select.POLLHUP:
                os._exit(0)
            elif state & select.POLLIN:
                with suppress(OSError):
                    seccomp.resume(descriptor, seccomp.receive(descriptor)[0])
