"""What the listener tells its worker, and the spool that carries it."""

from _socket import AF_UNIX, SOCK_SEQPACKET, socket, socketpair
from io import FileIO
from mmap import mmap
from typing import Any

from barca_core.model.packing import pack, unpack
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.unmocked import os

# The places of the spool's counters.
_WRITTEN, _TAKEN, _BASE, _FAILURES = range(4)
_COUNTER_BYTES = 32


class Operation:
    """What a system call does."""

    # To a file: open it for reading, run it, open it for update, append to it, write it anew, or only create it.
    READ, EXECUTE, UPDATE, APPEND, REPLACE, CREATE = range(6)
    # To any path: ask about it, and make, move or remove it.
    LOOK, CHANGE = 6, 7
    # To a folder: list it, and list it as Python does to find a module.
    LIST, SEARCH = 8, 9
    CONNECT = 10
    # The process can't be read, as one of another user can't.
    HIDDEN = 11


def operation_of_open(flags: int) -> int:
    if flags & os.O_ACCMODE == os.O_RDONLY or flags & os.O_DIRECTORY:
        return Operation.READ
    if flags & os.O_EXCL and flags & os.O_CREAT:
        return Operation.CREATE
    if flags & os.O_TRUNC:
        return Operation.REPLACE
    return Operation.APPEND if flags & os.O_APPEND else Operation.UPDATE


class ReportedCall(NamedTuple):
    """A system call that Python's hooks have already reported, so that the kernel's event for it is passed over."""

    thread: int
    operation: int
    # The path as the call spells it, or a listed folder's real path.
    spelling: bytes


class KernelEvent(NamedTuple):
    """One thing that a process was about to do. A call that names two paths gives several, with the same claim."""

    # Of `time.monotonic_ns`.
    time: int
    claim: tuple[int, int, bytes]
    pid: int
    # When the oldest of the process's ancestors below the worker was first seen.
    born: int
    program: str
    operation: int
    # An absolute path, or an IP address.
    target: str
    # The path's signature as a file and as a database, and its mode.
    signature: str = ""
    database_signature: str = ""
    mode: int = 0
    # A folder's members, a new link's text, whether an update also reads, or a port and the `born` of a
    # watched process that listens on it.
    details: Any = ()


def nameless_file(folder: str) -> FileIO:
    """Not by `tempfile`, which would settle on a folder before the step has chosen one."""
    if hasattr(os, "memfd_create"):
        return FileIO(os.memfd_create("barca"), "r+")
    path = f"{folder if os.path.isdir(folder) else '/tmp'}/barca-{os.urandom(16).hex()}"
    file = FileIO(os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "r+")
    os.remove(path)
    return file


class EventSpool:
    """All that a worker shares with its listener. It is made before they part, so no step has a descriptor added."""

    # To the other of the two.
    channel: socket

    def __init__(self, file: FileIO | None = None) -> None:
        self._use(file)

    def connect(self) -> socket:
        """Returns the listener's end."""
        self.channel, other = socketpair(AF_UNIX, SOCK_SEQPACKET)
        return other

    def fileno(self) -> int:
        return self._file.fileno()

    def renew(self) -> None:
        """For a copy of the worker."""
        self._file.close()
        self._use(None)

    def close(self) -> None:
        self._counters.release()
        self._file.close()
        self.channel.close()

    def _use(self, file: FileIO | None) -> None:
        self._file = file or nameless_file(os.environ.get("TMPDIR", ""))
        self._file.truncate(_COUNTER_BYTES)
        # Counts of bytes, in shared memory, so that asking for news costs no system call.
        self._counters = memoryview(mmap(self.fileno(), _COUNTER_BYTES)).cast("Q")

    @property
    def written(self) -> int:
        return self._counters[_WRITTEN]

    @property
    def taken(self) -> int:
        return self._counters[_TAKEN]

    @property
    def failures(self) -> int:
        """How many calls the listener has let through without noting them."""
        return self._counters[_FAILURES]

    def add(self, event: KernelEvent) -> None:
        counters, packed = self._counters, pack(event)
        if counters[_TAKEN] == counters[_WRITTEN]:
            counters[_BASE] = counters[_WRITTEN]
        frame = len(packed).to_bytes(4) + packed
        if os.pwrite(self.fileno(), frame, _COUNTER_BYTES + counters[_WRITTEN] - counters[_BASE]) < len(frame):
            raise OSError("the spool is full")
        counters[_WRITTEN] += len(frame)

    def add_failure(self) -> None:
        self._counters[_FAILURES] += 1

    def peek(self, end: int) -> list[KernelEvent]:
        """The events that are not taken yet, up to an earlier value of `written`."""
        start, events, at = self.taken, [], 0
        data = os.pread(self.fileno(), end - start, _COUNTER_BYTES + start - self._counters[_BASE])
        while at < len(data):
            after = at + 4 + int.from_bytes(data[at : at + 4])
            events.append(KernelEvent._make(unpack(data[at + 4 : after])))
            at = after
        return events

    def take(self, end: int) -> None:
        self._counters[_TAKEN] = end
