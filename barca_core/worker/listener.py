"""Splits a worker in two. The child does the work, and the parent listens to the kernel for it and ends as it does."""

import os
import select
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from barca_core.tracking.kernel.events import EventSpool


def start_listener() -> EventSpool | None:
    """Returns only in the child, or with None where there can be no listener."""
    if sys.platform != "linux":
        return None
    try:
        spool = EventSpool()
        worker = os.fork()
    except OSError:
        return None
    if not worker:
        spool.listener_end.close()
        return spool
    try:
        _listen(spool, worker)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    os.kill(worker, signal.SIGKILL)
    os._exit(1)


def _listen(spool: EventSpool, worker: int) -> NoReturn:
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    listener = None
    while (status := exit_status(worker, os.WNOHANG)) is None:
        if listener:
            listener.serve_until(signals)
        elif signals not in select.select([signals, spool.listener_end.fileno()], [], [])[0]:
            from barca_core.tracking.kernel.listener import FilterListener

            listener = FilterListener(spool, worker)
            continue
        os.read(signals, 1024)
    die_with(status)


def exit_status(pid: int, flags: int) -> int | None:
    try:
        ended, status = os.waitpid(pid, flags)
    except ChildProcessError:
        # An import has had SIGCHLD ignored, so the status is gone.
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
