"""Locks between commands, as byte ranges of one empty file. The system releases those of a process that dies."""

import errno
import fcntl
import os
import sys
from _thread import allocate_lock
from collections.abc import Collection
from zlib import crc32

from barca_core.model.digests import digest_of
from barca_core.model.errors import InfraError
from barca_core.model.tuples import NamedTuple
from barca_core.project.project import Project, unwritable

# Each name has a range of this many bytes, one for each hash of a member.
_WIDTH = 1 << 16


class Lock(NamedTuple):
    """A lock that is held."""

    # Of the name's range.
    start: int
    # The bytes of it that are held, or None for all.
    places: frozenset[int] | None


class _LockFile:
    """The open lock file, and what this process holds in it.

    POSIX locks belong to the process and end when it closes any copy of the file, so its threads share this.
    """

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.users = 0
        self.held: dict[int, list[frozenset[int] | None]] = {}

    def holds_any(self, start: int, places: frozenset[int] | None) -> bool:
        return start in self.held and any(places is None or held is None or held & places for held in self.held[start])


_files: dict[tuple[int, int], _LockFile] = {}
_guard = allocate_lock()
os.register_at_fork(after_in_child=_files.clear)


class Locks:
    """The named locks that one command holds against other commands, and against other threads of a server."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._path = os.path.join(project.home, "locks")
        self._file: _LockFile | None = None
        self._mine: set[Lock] = set()

    def take(self, name: str, members: Collection[str] | None = None) -> Lock | None:
        """Lock a name, or only these members of it. None if another holds any of that; it never waits."""
        start, places = _start(name), _places(members)
        with _guard:
            file = self._file or self._open()
            if file.holds_any(start, places):
                return None
            spans = _spans(start, places)
            for taken, span in enumerate(spans):
                if not _try_lock(file.descriptor, fcntl.LOCK_EX, span, self._path):
                    for undone in spans[:taken]:
                        fcntl.lockf(file.descriptor, fcntl.LOCK_UN, *undone)
                    return None
            file.held.setdefault(start, []).append(places)
        self._mine.add(lock := Lock(start, places))
        return lock

    def release(self, lock: Lock) -> None:
        assert self._file
        self._mine.remove(lock)
        start, places = lock
        with _guard:
            for span in _spans(start, places):
                fcntl.lockf(self._file.descriptor, fcntl.LOCK_UN, *span)
            self._file.held[start].remove(places)
            if not self._file.held[start]:
                del self._file.held[start]

    def is_held(self, name: str) -> bool:
        start = _start(name)
        with _guard:
            if not (self._file or os.path.exists(self._path)):
                return False
            file = self._file or self._open()
            # Shared, so that two who ask at once don't take each other for the holder.
            if start in file.held or not _try_lock(file.descriptor, fcntl.LOCK_SH, (_WIDTH, start), self._path):
                return True
            fcntl.lockf(file.descriptor, fcntl.LOCK_UN, _WIDTH, start)
            return False

    def holder(self, name: str, members: Collection[str] | None = None) -> int | None:
        """The id of a process that holds any of this. None if none does, or it is in another container."""
        start, places = _start(name), _places(members)
        with _guard:
            file = self._file or self._open()
            if file.holds_any(start, places):
                return os.getpid()
            return next(filter(None, (_process_holding(file, *span) for span in _spans(start, places))), None)

    def close(self) -> None:
        for lock in list(self._mine):
            self.release(lock)
        with _guard:
            file, self._file = self._file, None
            if file:
                file.users -= 1
                if not file.users:
                    del _files[_identity(os.fstat(file.descriptor))]
                    os.close(file.descriptor)

    def _open(self) -> _LockFile:
        file = _files.get(_identity(os.stat(self._path))) if os.path.exists(self._path) else None
        if file is None:
            # Who holds a lock can be asked without the right to write.
            may_only_ask = os.path.exists(self._path) and not os.access(self._path, os.W_OK)
            if not may_only_ask:
                self._project.make_folder(self._project.home)
            try:
                file = _LockFile(os.open(self._path, os.O_RDONLY if may_only_ask else os.O_RDWR | os.O_CREAT, 0o666))
            except OSError as error:
                raise unwritable(self._path, error) from None
            _files[_identity(os.fstat(file.descriptor))] = file
        file.users += 1
        self._file = file
        return file


def require_locks(descriptor: int, path: str) -> None:
    """Raises if an open file's system has none. SQLite would take that for a busy database, and wait."""
    if _try_lock(descriptor, fcntl.LOCK_SH, (1, 0), path):
        fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, 0)


def lock_error(path: str, error: OSError) -> InfraError:
    if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL):
        # EBADF: the file could be opened only for reading.
        return unwritable(path, os.strerror(errno.EACCES) if error.errno == errno.EBADF else error)
    from barca_core.project.mounts import mount_of

    named = f" ({mount.type} at {mount.point})" if (mount := mount_of(path)) else ""
    return InfraError(
        f"{path} is on a file system without working locks{named}: {error.strerror}.",
        "metadata.db is unsafe there. Mount it with locks, or make .barca a link to a folder on a local disk.",
    )


def _try_lock(descriptor: int, mode: int, span: tuple[int, int], path: str) -> bool:
    try:
        fcntl.lockf(descriptor, mode | fcntl.LOCK_NB, *span)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise lock_error(path, error) from None
        return False
    return True


def _start(name: str) -> int:
    return int(digest_of(name)[:11], 16) * _WIDTH


def _places(members: Collection[str] | None) -> frozenset[int] | None:
    return None if members is None else frozenset(crc32(ascii(member).encode()) % _WIDTH for member in members)


def _process_holding(file: _LockFile, length: int, offset: int) -> int:
    import struct

    # The fields of a `struct flock` come in one order on Linux, and in another on macOS and the BSDs.
    linux = sys.platform == "linux"
    layout, kind, span = "hhqqi0q" if linux else "qqihh8x", (fcntl.F_RDLCK, os.SEEK_SET), (offset, length, 0)
    asked = struct.pack(layout, *(kind + span if linux else span + kind))
    return max(0, int(struct.unpack(layout, fcntl.fcntl(file.descriptor, fcntl.F_GETLK, asked))[4 if linux else 2]))


def _spans(start: int, places: frozenset[int] | None) -> list[tuple[int, int]]:
    """Lengths and offsets."""
    return [(_WIDTH, start)] if places is None else [(1, start + place) for place in places]


def _identity(stat: os.stat_result) -> tuple[int, int]:
    return stat.st_dev, stat.st_ino
