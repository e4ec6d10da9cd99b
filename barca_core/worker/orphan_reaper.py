"""Ends the children of a step that have left their worker's process group, should the coordinator be killed.

They can be found only while the worker lives. So the reaper holds the worker's lifeline too, until it has ended them.
"""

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
    kill -KILL "$1"
}
worker=$1
read -r nothing
end "$worker"
kill -KILL "-$worker"
"""


class OrphanReaper:
    """A small shell process that kills a worker's descendants if the coordinator dies."""

    def __init__(self, worker: int, lifeline: int) -> None:
        reading, self._writing = os.pipe()
        try:
            # Its standard input ends when the coordinator does, and its standard output is the lifeline.
            moves = [(os.POSIX_SPAWN_DUP2, reading, 0), (os.POSIX_SPAWN_DUP2, lifeline, 1), (os.POSIX_SPAWN_CLOSE, 2)]
            command = ["sh", "-c", _SCRIPT, "barca-reaper", str(worker)]
            self._pid = os.posix_spawn("/bin/sh", command, {}, file_actions=moves, setpgroup=0)
        except OSError:
            os.close(self._writing)
            raise
        finally:
            os.close(reading)

    def close(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        os.close(self._writing)
