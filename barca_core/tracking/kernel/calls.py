"""Finds out what a stopped system call is about to do, and the state of its file before it does."""

import errno
import sys
from _socket import AF_INET, AF_INET6, inet_ntop
from collections.abc import Sequence
from io import FileIO
from typing import Any

from barca_core.model.results import MISSING, AccessKind
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.files import look
from barca_core.plugin.globs import Glob, escape
from barca_core.plugin.unmocked import os, time
from barca_core.tracking.kernel import seccomp
from barca_core.tracking.kernel.events import EventSpool, KernelEvent, Operation, operation_of_open
from barca_core.tracking.links import target_of

_CURRENT_FOLDER = -100 & 0xFFFFFFFF
# The calls that name one path: what they do, and the places of the folder that it starts from and of the path.
_SIMPLE: dict[str, tuple[int, int | None, int]] = {
    **dict.fromkeys(("stat", "lstat", "access", "readlink", "chdir"), (Operation.LOOK, None, 0)),
    **dict.fromkeys(("newfstatat", "statx", "faccessat", "faccessat2", "readlinkat"), (Operation.LOOK, 0, 1)),
    **dict.fromkeys(("mkdir", "rmdir", "unlink"), (Operation.CHANGE, None, 0)),
    **dict.fromkeys(("mkdirat", "unlinkat"), (Operation.CHANGE, 0, 1)),
    "execve": (Operation.EXECUTE, None, 0),
    "execveat": (Operation.EXECUTE, 0, 1),
    "creat": (Operation.REPLACE, None, 0),
    "truncate": (Operation.UPDATE, None, 0),
}
# Python asks about a folder this many times in a row before it first lists it for an import.
_LOOKS_BEFORE_SEARCH = 3
_MOST_REMEMBERED = 100_000
# After this long, the id of a thread may be that of another.
_REUSE_NS = 1_000_000_000


class WatchedProcess(NamedTuple):
    """The fields of an event that say who caused it."""

    pid: int
    born: int
    program: str


class CallDecoder:
    """Turns stopped calls into events. A repeated call gives none while the first is still in the spool."""

    def __init__(self, spool: EventSpool, worker: int) -> None:
        self._spool, self._worker = spool, worker
        # The prefixes of the paths that never count.
        self.dismissed: tuple[bytes, ...] = ()
        # By thread: its process, and the path that it last asked about, with how often.
        self._processes: dict[int, WatchedProcess] = {}
        self._looks: dict[int, tuple[bytes, int]] = {}
        self._born: dict[tuple[int, int], int] = {}
        self._forget_at = 0
        self._searched: set[tuple[int, bytes]] = set()
        # Where in the spool each call was last noted.
        self._noted: dict[object, int] = {}
        # The `born` of the processes that listen, by the inode of their socket until its port is known.
        self._listening: dict[str, int] = {}
        self._ports: dict[int, int] = {}

    def decode(self, thread: int, name: str, arguments: Sequence[int]) -> None:
        try:
            if name in _SIMPLE:
                operation, folder, path = _SIMPLE[name]
                self._one_path(thread, operation, None if folder is None else arguments[folder], arguments[path])
            elif name == "openat":
                self._open(thread, arguments[0], arguments[1], arguments[2])
            elif name == "open":
                self._open(thread, None, arguments[0], arguments[1])
            elif name == "openat2":
                flags = int.from_bytes(seccomp.read(thread, arguments[2], 8), sys.byteorder)
                self._open(thread, arguments[0], arguments[1], flags)
            elif name == "symlinkat":
                self._symlink(thread, *arguments[:3])
            elif name == "symlink":
                self._symlink(thread, arguments[0], None, arguments[1])
            elif name.startswith("getdents"):
                self._list(thread, arguments[0])
            elif name == "connect":
                self._connect(thread, arguments[0], seccomp.read(thread, arguments[1], min(arguments[2] & 0xFF, 28)))
            elif name == "listen":
                inode = _target_of(thread, arguments[0]).decode().removeprefix("socket:[").removesuffix("]")
                self._listening[inode] = self._process(thread).born
            else:
                both = arguments if "at" in name else (None, arguments[0], None, arguments[1])
                self._two_paths(thread, both[:2], both[2:4], moves=name.startswith("rename"))
        except OSError as error:
            if error.errno in (errno.EPERM, errno.EACCES):
                self._add((thread, Operation.HIDDEN, b""), Operation.HIDDEN, "")
            # With the others, the call itself is about to fail, or its thread has been killed.
            elif error.errno not in (errno.EFAULT, errno.ENOENT, errno.ESRCH):
                raise

    def _open(self, thread: int, folder: int | None, address: int, flags: int) -> None:
        self._one_path(thread, operation_of_open(flags), folder, address, flags)

    def _one_path(self, thread: int, operation: int, folder: int | None, address: int, flags: int = 0) -> None:
        spelling = seccomp.read_text(thread, address)
        if spelling and (path := self._resolve(thread, folder, spelling)):
            last, count = self._looks.get(thread, (b"", 0))
            self._looks[thread] = path, count * (path == last) + (operation == Operation.LOOK)
            if self._is_new(thread, operation, path):
                self._add_path((thread, operation, spelling), operation, path, flags)
        if operation == Operation.EXECUTE:
            self._process(thread)
            del self._processes[thread]

    def _symlink(self, thread: int, target_address: int, folder: int | None, address: int) -> None:
        spelling, target = seccomp.read_text(thread, address), seccomp.read_text(thread, target_address)
        claim, path = (thread, Operation.CHANGE, spelling), self._absolute(thread, folder, spelling)
        # The call fails if something is there.
        if not (target := os.fsencode(target_of(path)) if os.path.lexists(path) else target):
            return
        if self._resolve(thread, None, path):
            self._add_link(claim, path, os.fsdecode(target))
        elif source := self._resolve(thread, None, os.path.join(os.path.dirname(path), target)):
            # No read is seen where the link lies, as in `output_dir()`.
            self._add_path(claim, Operation.READ, source)
            for top, _, files in os.walk(source):
                self._add_listing(claim, Operation.LIST, os.fsdecode(top))
                for name in files:
                    self._add_path(claim, Operation.READ, b"%b/%b" % (top, name))

    def _add_link(self, claim: tuple[int, int, bytes], path: bytes, target: str) -> None:
        # A call that was noted before may now mean another file.
        self._noted.clear()
        self._add(claim, Operation.CHANGE, text := os.fsdecode(path), look(text).signature, details=target)

    def _two_paths(self, thread: int, first: Sequence[Any], second: Sequence[Any], *, moves: bool) -> None:
        spelling = seccomp.read_text(thread, first[1])
        source = self._resolve(thread, first[0], spelling)
        target = self._resolve(thread, second[0], seccomp.read_text(thread, second[1]))
        claim, tails = (thread, Operation.CHANGE, spelling), [b""]
        if source and not os.path.lexists(source):
            return self._add_path(claim, Operation.LOOK, source)
        if not moves and os.path.lexists(target):
            # A hard link replaces nothing.
            target = b""
        for top, folders, files in os.walk(source) if source and not os.path.islink(source) else ():
            tails += (b"%b/%b" % (top[len(source) :], name) for name in (*folders, *files))
        for tail in tails:
            if source:
                self._add_path(claim, Operation.READ, source + tail)
            if source and moves:
                self._add_path(claim, Operation.CHANGE, source + tail)
            if target and source and (link := target_of(source + tail)):
                self._add_link(claim, target + tail, link)
            elif target:
                self._add_path(claim, Operation.CHANGE, target + tail)

    def _list(self, thread: int, descriptor: int) -> None:
        folder = _target_of(thread, descriptor)
        if not folder.startswith(b"/") or (folder + b"/").startswith(self.dismissed) or _has_begun(thread, descriptor):
            return
        process, text, operation = self._process(thread), os.fsdecode(folder), Operation.LIST
        looks = self._looks.pop(thread, (b"", 0))[1]
        if looks >= (1 if (process.pid, folder) in self._searched else _LOOKS_BEFORE_SEARCH) and os.path.basename(
            process.program
        ).startswith("python"):
            self._searched.add((process.pid, folder))
            operation = Operation.SEARCH
        if self._is_new(thread, operation, folder):
            self._add_listing((thread, Operation.LIST, folder), operation, text)

    def _add_listing(self, claim: tuple[int, int, bytes], operation: int, folder: str) -> None:
        members = Glob("/", AccessKind.GLOB_ALL, os.path.join(escape(folder), "*")).members()
        self._add(claim, operation, folder, details=list(members))

    def _connect(self, thread: int, descriptor: int, address: bytes) -> None:
        family, port = int.from_bytes(address[:2], sys.byteorder), int.from_bytes(address[2:4])
        if len(address) >= {AF_INET: 8, AF_INET6: 24}.get(family, 99) and _is_tcp(thread, descriptor):
            host = inet_ntop(family, address[4:8] if family == AF_INET else address[8:24]).removeprefix("::ffff:")
            details = port, self._owner_of(port) if _is_local(host) else 0
            if self._is_new(thread, Operation.CONNECT, (host, details)):
                self._add((thread, Operation.CONNECT, b"%d" % port), Operation.CONNECT, host, details=details)

    def _owner_of(self, port: int) -> int:
        """A socket has no port in the system's table until its `listen` has gone through."""
        for table in ("/proc/net/tcp", "/proc/net/tcp6") if self._listening else ():
            if os.path.exists(table):
                with FileIO(table) as file:
                    for row in map(str.split, file.readall().decode().splitlines()[1:]):
                        if row[9] in self._listening:
                            self._ports[int(row[1].rpartition(":")[2], 16)] = self._listening.pop(row[9])
        return self._ports.get(port, 0)

    def _absolute(self, thread: int, folder: int | None, path: bytes) -> bytes:
        if path.startswith(b"/"):
            return path
        return b"%b/%b" % (_target_of(thread, _CURRENT_FOLDER if folder is None else folder), path)

    def _resolve(self, thread: int, folder: int | None, path: bytes) -> bytes:
        """Its absolute path, or nothing if that never counts."""
        path = self._absolute(thread, folder, path)
        is_dismissed = path.startswith(self.dismissed) and b"/../" not in path
        return b"" if is_dismissed or not path.startswith(b"/") or b"/site-packages/" in path else path

    def _is_new(self, thread: int, operation: int, subject: object) -> bool:
        if self._noted.get(key := (thread, operation, subject), -1) >= self._spool.taken:
            return False
        if len(self._noted) > _MOST_REMEMBERED:
            self._noted.clear()
        self._noted[key] = self._spool.written
        return True

    def _add_path(self, claim: tuple[int, int, bytes], operation: int, path: bytes, flags: int = 0) -> None:
        text = os.fsdecode(path)
        signature, st = look(text)
        if operation in (Operation.UPDATE, Operation.CREATE):
            # Whether it is there decides what these do.
            if signature == MISSING:
                operation = Operation.REPLACE if flags & os.O_CREAT else Operation.LOOK
            elif operation == Operation.CREATE:
                operation = Operation.LOOK
        as_database = look(text, True).signature if st and operation in (Operation.READ, Operation.UPDATE) else ""
        also_reads = operation == Operation.UPDATE and flags & os.O_ACCMODE == os.O_RDWR
        self._add(claim, operation, text, signature, as_database, st.st_mode if st else 0, details=also_reads)

    def _add(self, claim: tuple[int, int, bytes], operation: int, target: str, *state: Any, **more: Any) -> None:
        process = self._process(claim[0])
        self._spool.add(KernelEvent(time.monotonic_ns(), claim, *process, operation, target, *state, **more))

    def _process(self, thread: int) -> WatchedProcess:
        if (now := time.monotonic_ns()) > self._forget_at:
            self._processes.clear()
            self._looks = {each: self._looks[each] for each in self._looks if os.path.exists(f"/proc/{each}")}
            self._forget_at = now + _REUSE_NS
        if thread not in self._processes:
            pid = process_of(thread)
            try:
                program = os.readlink(f"/proc/{thread}/exe")
            except PermissionError:
                program = ""
            if (identity := _identity(pid)) not in self._born:
                parent = _field(f"/proc/{pid}/stat", b")", 1)
                self._born[identity] = (parent != self._worker and self._born.get(_identity(parent))) or now
            self._processes[thread] = WatchedProcess(pid, self._born[identity], program)
        return self._processes[thread]


def process_of(thread: int) -> int:
    return _field(f"/proc/{thread}/status", b"\nTgid:", 0)


def _identity(pid: int) -> tuple[int, int]:
    """With the tick at which the process started, since ids are used again."""
    try:
        return pid, _field(f"/proc/{pid}/stat", b")", 19)
    except OSError:
        return pid, 0


def _field(path: str, label: bytes, place: int) -> int:
    """The number at a place among the words that follow a label in a file of /proc."""
    with FileIO(path) as file:
        return int(file.readall().rpartition(label)[2].split(None, place + 1)[place])


def _target_of(thread: int, descriptor: int) -> bytes:
    descriptor &= 0xFFFFFFFF
    link = b"/proc/%d/cwd" % thread if descriptor == _CURRENT_FOLDER else b"/proc/%d/fd/%d" % (thread, descriptor)
    return os.readlink(link)


def _has_begun(thread: int, descriptor: int) -> bool:
    """A listing takes several calls, and only the first is at the folder's start."""
    return _field(f"/proc/{thread}/fdinfo/{descriptor & 0xFFFFFFFF}", b"pos:", 0) != 0


def _is_tcp(thread: int, descriptor: int) -> bool:
    return b"TCP" in os.getxattr(f"/proc/{thread}/fd/{descriptor & 0xFFFFFFFF}", "system.sockprotoname")


def _is_local(host: str) -> bool:
    return host.startswith("127.") or host in ("::1", "::", "0.0.0.0")
