"""What a step or an import can do to its process as a whole."""

import atexit
import fcntl
import sys
from _signal import getsignal  # type: ignore[import-not-found]  # `signal.getsignal` takes twenty times as long.
from _thread import _count as count_threads
from contextlib import suppress
from io import FileIO
from os import O_WRONLY, environ, getcwd, listdir, umask
from signal import SIGALRM, SIGCHLD, SIGINT, SIGTERM

from barca_core.model.tuples import NamedTuple

_SIGNALS = SIGINT, SIGTERM, SIGCHLD, SIGALRM
# The mapping under os.environ: copying it takes a microsecond, and is not seen as reading every variable.
VARIABLES: dict[bytes, bytes] = vars(environ)["_data"]


class ProcessState(NamedTuple):
    """The settings of a process that any code can change, and that all later code would find."""

    folder: str
    variables: dict[bytes, bytes]
    path: list[str]
    mask: int
    handlers: list[object]

    @staticmethod
    def now() -> "ProcessState":
        umask(mask := umask(0o022))
        try:
            folder = getcwd()
        except OSError:
            folder = ""
        return ProcessState(folder, VARIABLES.copy(), sys.path.copy(), mask, list(map(getsignal, _SIGNALS)))


def python_threads() -> int:
    """Those besides the main one, however they were started. `threading` knows only its own."""
    return count_threads()


def open_files() -> int:
    """Linux only."""
    return len(listdir("/proc/self/fd"))


def unshareable() -> int:
    """How many things this process has that a fork would break or share: threads, descriptors and exit handlers.

    A file that is open only for writing, such as a log, can be shared. Linux only.
    """
    # atexit has no public way to count them.
    count = len(listdir("/proc/self/task")) + atexit._ncallbacks()
    for name in listdir("/proc/self/fd"):
        with suppress(OSError):
            count += not fcntl.fcntl(int(name), fcntl.F_GETFL) & O_WRONLY
    return count


def shared_memory() -> int:
    """How many writable regions of its memory a fork would share with it. Linux only."""
    with FileIO("/proc/self/maps") as regions:
        return regions.readall().count(b" rw-s ")
