"""Answers the stopped calls of a worker's processes, and keeps answering for a daemon that outlives the worker."""

import select
import signal
import sys
from _socket import CMSG_SPACE
from contextlib import suppress
from typing import NoReturn

from barca_core.model.packing import unpack
from barca_core.plugin.unmocked import os
from barca_core.tracking.kernel import seccomp
from barca_core.tracking.kernel.calls import CallDecoder
from barca_core.tracking.kernel.events import EventSpool

_LONGEST_REQUEST = 1 << 16


class FilterListener:
    """Runs in the worker's parent, since most systems let only an ancestor read a process's memory."""

    def __init__(self, spool: EventSpool, worker: int) -> None:
        self._spool = spool
        self._decoder = CallDecoder(spool, worker)
        self._names = {} if seccomp.unsupported() else seccomp.call_names()
        self._poll = select.poll()
        self._poll.register(spool.listener_end, select.POLLIN)
        # The filters that have a stand-in, which takes over when this pipe closes.
        self._covered: set[int] = set()
        self._lifeline = os.pipe()

    def serve_until(self, readable: int) -> None:
        requests = self._spool.listener_end.fileno()
        self._poll.register(readable, select.POLLIN)
        while True:
            for descriptor, state in self._poll.poll():
                if descriptor == readable:
                    return
                if state & select.POLLHUP:
                    self._poll.unregister(descriptor)
                    self._covered.discard(descriptor)
                    if descriptor != requests:
                        os.close(descriptor)
                elif descriptor == requests:
                    self._take_request()
                else:
                    self._answer(descriptor)

    def _take_request(self) -> None:
        """A process first asks whether it can be listened to, and then sends its filter."""
        message, attachments, _, _ = self._spool.listener_end.recvmsg(_LONGEST_REQUEST, CMSG_SPACE(4))
        if attachments:
            descriptor = int.from_bytes(attachments[0][2], sys.byteorder)
            seccomp.wake_on_same_core(descriptor)
            self._poll.register(descriptor, select.POLLIN)
            return
        pid, address, dismissed = unpack(message)
        self._decoder.dismissed = tuple(map(os.fsencode, dismissed))
        try:
            seccomp.read(pid, address, 1)
            os.readlink(f"/proc/{pid}/cwd")
        except OSError:
            self._spool.listener_end.send(b"n")
        else:
            self._spool.listener_end.send(b"y")

    def _answer(self, descriptor: int) -> None:
        try:
            call, thread, number, *arguments = seccomp.receive(descriptor)
        except OSError:
            return
        try:
            if (name := self._names[number]) in ("setsid", "setpgid"):
                self._cover(descriptor)
            else:
                self._decoder.decode(thread, name, arguments)
        except Exception:
            self._spool.add_failure()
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
