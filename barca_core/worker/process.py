"""Starts a worker as a process of this machine, at the head of a session that ends when the coordinator does."""

import fcntl
import gc
import os
import signal
import sys
from _socket import socketpair
from collections.abc import Iterator
from contextlib import suppress
from select import select
from typing import NoReturn

from barca_core.host.interfaces import Launch
from barca_core.host.leaving import leave
from barca_core.worker.cpu_quota import within_quota
from barca_core.worker.orphan_reaper import OrphanReaper

# Where a worker finds its two other descriptors.
_CHANNEL, _LIFELINE = 3, 4


class LocalWorker:
    """A `Worker` that is a process of this machine."""

    def __init__(self, launch: Launch, *, fork: bool = False) -> None:
        """With `fork`, a copy of this process if that is safe. Otherwise a fresh interpreter."""
        self.channel, channel = (end.detach() for end in socketpair())
        self.stdout, stdout = os.pipe()
        self.stderr, stderr = os.pipe()
        lifeline, self._lifeline = os.pipe()
        self._status: int | None = None
        self._strays: set[int] = set()
        self._reaper: OrphanReaper | None = None
        # In the order of their numbers in the worker, and moved clear of those numbers first.
        ends = [os.open(os.devnull, os.O_RDONLY), stdout, stderr, channel, lifeline]
        theirs = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, len(ends)) for end in ends]
        try:
            self.pid = _fork(theirs) if fork and launch.may_fork and _is_safe_to_fork() else _spawn(theirs, launch)
        finally:
            for end in ends + theirs:
                os.close(end)

    def guard(self) -> None:
        if sys.platform == "linux" and not self._reaper:
            # Without a shell or a free descriptor, the worker's own group still ends with the coordinator.
            with suppress(OSError):
                self._reaper = OrphanReaper(self.pid, self._lifeline)

    def interrupt(self) -> None:
        # Those that have left the group, or whose parent is about to end, are killed with the worker.
        self._strays.update(_descendants(self.pid))
        self._signal(signal.SIGINT)

    def kill(self) -> None:
        # Children that started sessions of their own are found only while their parent lives.
        parents = [*self._strays, *([self.pid] if self._status is None else ())]
        for pid in [*(child for parent in parents for child in _descendants(parent)), *parents]:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        self._strays.clear()
        self._signal(signal.SIGKILL)

    def poll(self) -> int | None:
        return self._wait(os.WNOHANG)

    def close(self) -> None:
        self.kill()
        if self._reaper:
            self._reaper.close()
        self._wait(0)
        for descriptor in (self.channel, self.stdout, self.stderr, self._lifeline):
            os.close(descriptor)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def _wait(self, flags: int) -> int | None:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, flags)
            except ChildProcessError:
                # The calling program ignores SIGCHLD, so the status is gone.
                pid, status = self.pid, 0
            if pid:
                self._status = os.waitstatus_to_exitcode(status)
        return self._status


def cores() -> int:
    """Those that this process may use."""
    return within_quota(len(os.sched_getaffinity(0))) if sys.platform == "linux" else os.cpu_count() or 1


def main() -> NoReturn:
    status = 1
    try:
        os.setsid()
        # Ignoring a signal drops one that is pending.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        from barca_core.worker.serve import serve

        for descriptor in (_CHANNEL, _LIFELINE):
            os.set_inheritable(descriptor, False)
        _die_with_coordinator()
        serve(_CHANNEL)
        status = 0
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        # A forked worker must never return into the coordinator's code.
        leave(status)


def _is_safe_to_fork() -> bool:
    return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1


def _fork(descriptors: list[int]) -> int:
    import atexit

    import barca_core.worker.serve  # noqa: F401  Imported once here, and not again in each worker.

    gc.freeze()
    if pid := os.fork():
        return pid
    try:
        for number, descriptor in enumerate(descriptors):
            os.dup2(descriptor, number)
        os.closerange(len(descriptors), max(map(int, os.listdir("/proc/self/fd"))) + 1)
        for handled in (each for each in (signal.SIGTERM, signal.SIGHUP) if callable(signal.getsignal(each))):
            signal.signal(handled, signal.SIG_DFL)
        atexit._clear()
        main()
    finally:
        # An interrupt can land on the way out of `main`, and would carry this copy back into the coordinator's code.
        os._exit(1)


def _spawn(descriptors: list[int], launch: Launch) -> int:
    # -P keeps the current folder off the path, where a file of the project could hide a module that barca needs.
    command = [sys.executable, "-P", "-c", f"from {__name__} import main; main()"]
    moves = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(descriptors)]
    # Many builds of Python can't ask for a new session here. Until the worker has one, Ctrl-C is not meant for it.
    return os.posix_spawn(sys.executable, command, launch.environ, file_actions=moves, setsigmask=[signal.SIGINT])


def _die_with_coordinator() -> None:
    """When the coordinator's end of the lifeline closes, for whatever reason, the whole process group is killed."""
    if sys.platform == "linux":
        # The kernel sends the signal, so it works even while a step holds the GIL.
        fcntl.fcntl(_LIFELINE, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(_LIFELINE, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(_LIFELINE, fcntl.F_SETFL, os.O_ASYNC)
        if select([_LIFELINE], [], [], 0)[0]:  # It closed while this was starting, so no signal will come.
            os.killpg(0, signal.SIGKILL)
    else:
        from threading import Thread

        def watch() -> None:
            os.read(_LIFELINE, 1)
            os.killpg(0, signal.SIGKILL)

        Thread(target=watch, daemon=True).start()


def _descendants(pid: int) -> Iterator[int]:
    waiting = [pid]
    while waiting:
        tasks = f"/proc/{waiting.pop()}/task"
        with suppress(OSError):
            for task in os.listdir(tasks):
                with open(f"{tasks}/{task}/children", "rb") as file:
                    children = list(map(int, file.read().split()))
                waiting += children
                yield from children
