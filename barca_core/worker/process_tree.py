"""Finding processes, waiting for them, and ending with them."""

import fcntl
import os
import signal
from collections.abc import Container, Iterator
from contextlib import suppress
from select import select
from typing import NoReturn


def children(pid: int) -> list[int]:
    """Linux only."""
    found: list[int] = []
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{task}/children", "rb") as file:
                found += map(int, file.read().split())
    return found


def parent_of(pid: int) -> int | None:
    """Linux only."""
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[1])
    return None


def descendants(pid: int, spared: Container[int]) -> Iterator[int]:
    waiting = [pid]
    while waiting:
        found = [child for child in children(waiting.pop()) if child not in spared]
        waiting += found
        yield from found


def send_signal(target: int, number: int) -> None:
    """A negative target is a process group."""
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def exit_status(pid: int, flags: int) -> int | None:
    try:
        ended, status = os.waitpid(pid, flags)
    except ChildProcessError:
        # SIGCHLD is being ignored, so the status is gone.
        return 1
    return os.waitstatus_to_exitcode(status) if ended else None


def die_with(status: int | None) -> NoReturn:
    """End in the way that a child did."""
    if status and status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status or 0)


def lead_group_until_closed(lifeline: int) -> None:
    """Start a session, whose process group is killed when the other end of the pipe closes. Linux only."""
    os.setsid()
    # The kernel sends the signal, so it works even while a step holds the GIL.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)  # type: ignore[attr-defined, unused-ignore]
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select([lifeline], [], [], 0)[0]:  # It has closed already, so no signal will come.
        os.killpg(0, signal.SIGKILL)
