"""The digest of a database file, with the commits that still wait in its write-ahead log."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from barca_core.model.digests import LENGTH, new_hasher
from barca_core.plugin.unmocked import os

_CHUNK = 1 << 20
_WAL_HEADER = struct.Struct(">8xI4x8s8x")
_FRAME_HEADER = struct.Struct(">II8s8x")


def digest_database(path: str) -> str:
    """For SQLite this is the digest that the file will have once its log is checkpointed."""
    hasher = new_hasher()
    real = os.path.realpath(path)
    with ExitStack() as stack:
        main = _descriptor(real, stack)
        has_wal = os.path.exists(real + "-wal")
        for chunk in _pages(main, _descriptor(real + "-wal", stack)) if has_wal else _chunks(main):
            hasher.update(chunk)
        if os.path.exists(real + ".wal"):
            for chunk in _chunks(_descriptor(real + ".wal", stack)):
                hasher.update(chunk)
    return hasher.hexdigest()[:LENGTH]


def _descriptor(path: str, stack: ExitStack) -> int:
    """Borrows one that is already open, since closing another would drop this process's locks on the file."""
    wanted = os.stat(path)
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(name)), wanted):
                os.pread(int(name), 1, 0)
                return int(name)
    descriptor = os.open(path, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    return descriptor


def _chunks(descriptor: int) -> Iterator[bytes]:
    offset = 0
    while chunk := os.pread(descriptor, _CHUNK, offset):
        offset += len(chunk)
        yield chunk


def _pages(main: int, log: int) -> Iterator[bytes]:
    """The pages of a SQLite database as of the last commit in its log (sqlite.org/fileformat2.html, section 4)."""
    log_size = os.fstat(log).st_size
    committed: dict[int, int] = {}
    pending: dict[int, int] = {}
    count = page_size = 0
    if len(header := os.pread(log, _WAL_HEADER.size, 0)) == _WAL_HEADER.size:
        page_size, salt = _WAL_HEADER.unpack(header)
        frame_size = _FRAME_HEADER.size + page_size
        for offset in range(_WAL_HEADER.size, log_size - frame_size + 1, frame_size):
            frame = os.pread(log, _FRAME_HEADER.size, offset).ljust(_FRAME_HEADER.size)
            page, pages_at_commit, frame_salt = _FRAME_HEADER.unpack(frame)
            if frame_salt != salt:
                break
            pending[page] = offset + _FRAME_HEADER.size
            if pages_at_commit:
                committed.update(pending)
                pending.clear()
                count = pages_at_commit
    if not count:
        yield from _chunks(main)
    for page in range(1, count + 1):
        source, offset = (log, committed[page]) if page in committed else (main, (page - 1) * page_size)
        yield os.pread(source, page_size, offset).ljust(page_size, b"\0")
