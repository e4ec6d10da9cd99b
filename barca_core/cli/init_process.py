"""Does the job of an init when barca is a container's first process, which inherits every orphan."""

import os
import signal
from contextlib import suppress

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
_FROM_KEYS = {signal.SIGINT, signal.SIGQUIT}
_SI_KERNEL = 0x80


def fork_from_init() -> None:
    """Returns only in a child. The parent reaps orphans, passes signals on, and ends as the child does.

    The command can't reap them itself: it would take the exit statuses that its own code and its plugins wait for.
    """
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if not (command := os.fork()):
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo == signal.SIGCHLD:
            _reap(command)
        # A terminal has sent its Ctrl-C to the child too, and a second one would kill the steps.
        elif not (received.si_signo in _FROM_KEYS and received.si_code == _SI_KERNEL):
            with suppress(ProcessLookupError):
                os.kill(command, received.si_signo)


def _reap(command: int) -> None:
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == command:
            status = os.waitstatus_to_exitcode(ended[1])
            os._exit(status if status >= 0 else 128 - status)
