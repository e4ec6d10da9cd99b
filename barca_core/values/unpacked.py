"""The unpacked copies of archives that steps and users are given paths into."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from shutil import rmtree

from barca_core.model.digests import LENGTH, digest_of
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.unmocked import time
from barca_core.project.stats import signature

FOLDER = "files"


class UnpackedCopy(NamedTuple):
    """An unpacked copy, as the size limit sees it."""

    # From the state's folder.
    path: str
    digest: str
    size: int
    last_used: float


class UnpackedCopies:
    """Lends each running step a copy of its own, and unpacks one anew if somebody has altered it.

    The first copy of an archive is `files/<digest>/` and lasts. Those for steps that run beside its user last one run.
    Beside each is a file that locks it, and holds the seal and the size that it had when it was unpacked. That
    file's time is when the copy was last used.
    """

    def __init__(self, state: str, scratch: str) -> None:
        self._lasting = os.path.join(state, FOLDER)
        self._scratch = scratch
        # By digest, the copies that are lent, each with the descriptor of its lock.
        self.lent: dict[str, tuple[str, int]] = {}

    def borrow(self, digest: str, fill: Callable[[str], None]) -> str:
        """The folder of an intact copy, until `give_back`. `fill` makes one in a folder that doesn't exist yet."""
        if digest not in self.lent:
            folders = (f"{self._scratch}/{digest}-{n}" if n else f"{self._lasting}/{digest}" for n in count())
            self.lent[digest] = next((folder, lock) for folder in folders if (lock := _locked(folder)))
            try:
                _restore(*self.lent[digest], fill)
            except BaseException:
                os.close(self.lent.pop(digest)[1])
                raise
        return self.lent[digest][0]

    def show(self, digest: str, fill: Callable[[str], None]) -> str:
        """The folder of an intact copy that lasts, for a caller who will never say that it is done."""
        for folder in (f"{self._lasting}/{digest}{f'-{n}' if n else ''}" for n in count()):
            if lock := _locked(folder):
                try:
                    _restore(folder, lock, fill)
                finally:
                    os.close(lock)
                return folder
        raise AssertionError

    def give_back(self) -> None:
        while self.lent:
            _, (_, lock) = self.lent.popitem()
            # A child that the step has forked would otherwise keep it.
            fcntl.flock(lock, fcntl.LOCK_UN)
            os.close(lock)


def lasting_copies(state: str) -> list[UnpackedCopy]:
    """The one that was used longest ago comes first."""
    copies = []
    with suppress(FileNotFoundError):
        for name in {name.removesuffix(".lock") for name in os.listdir(f"{state}/{FOLDER}")}:
            path, noted, last_used = f"{FOLDER}/{name}", b"", 0.0
            with suppress(FileNotFoundError), open(f"{state}/{path}.lock", "rb") as lock:
                noted, last_used = lock.read()[LENGTH:], os.fstat(lock.fileno()).st_mtime
            size = int(noted) if noted.isdigit() else _size(f"{state}/{path}")
            copies.append(UnpackedCopy(path, name.partition("-")[0], size, last_used))
    return sorted(copies, key=lambda copy: copy.last_used)


def remove_copy(folder: str) -> None:
    """Unless a step is using it."""
    if lock := _locked(folder):
        rmtree(folder, ignore_errors=True)
        os.unlink(f"{folder}.lock")
        os.close(lock)


def _locked(folder: str) -> int | None:
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    lock = os.open(f"{folder}.lock", os.O_RDWR | os.O_CREAT, 0o666)
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(lock).st_nlink:
            return lock
    os.close(lock)
    return None


def _restore(folder: str, lock: int, fill: Callable[[str], None]) -> None:
    if os.pread(lock, LENGTH, 0) != _seal(folder):
        os.ftruncate(lock, 0)
        rmtree(folder, ignore_errors=True)
        fill(folder)
        # Any later write then changes a signature, even one in the same tick of the file system's clock.
        size = 0
        for entry in _entries(folder):
            earlier = entry.stat().st_mtime_ns - 10**9
            os.utime(entry, ns=(earlier, earlier))
            size += entry.stat().st_size if entry.is_file() else 0
        os.pwrite(lock, b"%s%d" % (_seal(folder), size), 0)
    # Only its owner may set a file's time.
    with suppress(PermissionError):
        os.utime(lock, (time.time(),) * 2)


def _size(folder: str) -> int:
    size = 0
    for entry in _entries(folder):
        with suppress(FileNotFoundError):
            size += entry.stat().st_size if entry.is_file(follow_symlinks=False) else 0
    return size


def _seal(folder: str) -> bytes:
    """Changes with any file in it. An absent folder has none."""
    found = sorted(f"{entry.path} {signature(entry.stat(follow_symlinks=False))}" for entry in _entries(folder))
    return digest_of(*found).encode() if found else b"-"


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if entry.is_dir(follow_symlinks=False):
                yield from _entries(entry.path)
