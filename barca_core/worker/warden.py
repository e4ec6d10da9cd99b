"""Ends the children of a step that have left their worker's process group, should the coordinator be killed.

They can be found only while the worker lives. So the warden holds the worker's lifeline too, until it has ended them.
"""

import fcntl
import os
import signal
from contextlib import suppress

# A shell starts in a tenth of Python's time.
_SCRIPT = """
end() {
    kill -STOP "$1"
    for list in /proc/"$1"/task/*/children; do
        children=; read -r children < "$list"
        for child in $children; do end "$child"; done
    done
    [ "$1" = "$worker" ] || kill -KILL "$1"
}
worker=$1
read -r nothing
end "$worker"
"""


class Warden:
    def __init__(self, worker: int, lifeline: int) -> None:
        reading, self._writing = os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in (reading, lifeline)]
        moves = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate(ends)]
        self._pid = 0
        # On a system with no shell, the worker's group still ends with the coordinator.
        with suppress(OSError):
            self._pid = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _SCRIPT, "barca-warden", str(worker)],
                {},
                file_actions=[*moves, (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)],
                setsid=True,
            )
        for end in (reading, *ends):
            os.close(end)

    def close(self) -> None:
        if self._pid:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
        os.close(self._writing)
