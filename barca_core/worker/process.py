"""Starts a worker as a process of this machine, at the head of a session that ends when the coordinator does."""

import fcntl
import gc
import os
import select
import signal
import sys
import time
from _socket import AF_UNIX, MSG_DONTWAIT, SHUT_WR, SOCK_SEQPACKET, SOCK_STREAM, socketpair
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from barca_core.host.interfaces import Launch
from barca_core.host.leaving import leave
from barca_core.host.stack_room import with_stack_room
from barca_core.worker.cpu_quota import within_quota
from barca_core.worker.keeper import CHANNEL, CONTROL, COPY_REQUESTS, send_descriptors, start_keeper
from barca_core.worker.process_tree import exit_status, send_signal

_HAS_KEEPER = sys.platform == "linux"
# How long a keeper may take to say that its worker has ended. It may be stuck on a file system.
_KEEPER_MILLISECONDS = 5000


class LocalWorker:
    """A `Worker` that is a process of this machine. On Linux, `pid` is that of its keeper."""

    def __init__(self, launch: Launch, *, fork: bool = False) -> None:
        """With `fork`, a copy of this process if that is safe. Otherwise a fresh interpreter."""
        # The open workers of the same keeper.
        self._family = {self}
        self._is_kept = _HAS_KEEPER
        with self._connecting() as theirs:
            self.pid = _fork(theirs) if fork and launch.may_fork and _is_safe_to_fork() else _spawn(theirs, launch)

    def interrupt(self) -> None:
        if not _HAS_KEEPER:
            return send_signal(-self.pid, signal.SIGINT)
        with suppress(OSError):
            self._control.send(b"i")
        return None

    def kill(self) -> None:
        if not _HAS_KEEPER:
            send_signal(-self.pid, signal.SIGKILL)
        with suppress(OSError):
            self._control.shutdown(SHUT_WR)

    def poll(self) -> int | None:
        return self._wait(0)

    def close(self) -> None:
        self.kill()
        self._wait(_KEEPER_MILLISECONDS)
        self._disconnect()
        self._family.discard(self)
        if _HAS_KEEPER and not self._family:
            send_signal(self.pid, signal.SIGKILL)
            exit_status(self.pid, 0)

    @contextmanager
    def _connecting(self) -> Iterator[list[int]]:
        """Gives the worker's descriptors, in the order of their numbers there, and clear of those numbers."""
        self.channel, channel = (end.detach() for end in socketpair())
        self.stdout, stdout = os.pipe()
        self.stderr, stderr = os.pipe()
        self._control, control = socketpair()
        self._copy_requests, requests = socketpair(AF_UNIX, SOCK_SEQPACKET if _HAS_KEEPER else SOCK_STREAM)
        self._status: int | None = None
        ends = [os.open(os.devnull, os.O_RDONLY), stdout, stderr, channel, control.detach(), requests.detach()]
        theirs = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, len(ends)) for end in ends]
        try:
            yield theirs
        except OSError:
            self._disconnect()
            raise
        finally:
            for end in ends + theirs:
                os.close(end)

    def _disconnect(self) -> None:
        self._is_kept = False
        for descriptor in (self.channel, self.stdout, self.stderr):
            os.close(descriptor)
        self._control.close()
        self._copy_requests.close()

    def _wait(self, milliseconds: int) -> int | None:
        if self._status is None and not _HAS_KEEPER:
            self._status = exit_status(self.pid, 0 if milliseconds else os.WNOHANG)
        elif self._status is None and self._is_kept:
            poll = select.poll()
            poll.register(self._control, select.POLLIN)
            if poll.poll(milliseconds):
                try:
                    self._status = int(self._control.recv(16))
                except (ConnectionError, ValueError):
                    self._status = self._keepers_status()
        return self._status

    def _keepers_status(self) -> int:
        """The process ended before it split in two, or else the worker was killed with its keeper."""
        with suppress(ChildProcessError):
            for _ in range(100):
                if ended := os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    return (ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status) or -signal.SIGKILL
                # Its descriptors close a moment before it can be waited for.
                time.sleep(0.001)
        return -signal.SIGKILL


class CopiedWorker(LocalWorker):
    """A worker that another forks from itself, with all that it has imported. The other may refuse, or end first."""

    def __init__(self, original: LocalWorker, request: object) -> None:
        """Raises OSError if the original is known to make no copies."""
        with self._connecting() as theirs:
            send_descriptors(original._copy_requests, request, theirs[1:], MSG_DONTWAIT)
        self.pid, self._family, self._is_kept = original.pid, original._family, False
        self._family.add(self)

    def has_started(self) -> bool:
        """To be asked once, when the channel is first readable."""
        with suppress(ConnectionError):
            self._is_kept = bool(os.read(self.channel, 1))
        return self._is_kept


def cores() -> int:
    """Those that this process may use."""
    return within_quota(len(os.sched_getaffinity(0))) if sys.platform == "linux" else os.cpu_count() or 1


def search_path() -> list[str]:
    """The `sys.path` for a worker, which has another current folder."""
    return [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]


@with_stack_room
def main() -> NoReturn:
    status = 1
    try:
        os.setsid()
        # Ignoring a signal drops one that is pending.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for descriptor in (CHANNEL, CONTROL, COPY_REQUESTS):
            os.set_inheritable(descriptor, False)
        spool = start_keeper() if _HAS_KEEPER else None
        if not spool:
            _die_with_coordinator()
        from barca_core.worker.serve import serve

        serve(CHANNEL, spool)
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
    """When the coordinator's end closes, for whatever reason, the whole process group is killed."""
    from threading import Thread

    def watch() -> None:
        os.read(CONTROL, 1)
        os.killpg(0, signal.SIGKILL)

    Thread(target=watch, daemon=True).start()
