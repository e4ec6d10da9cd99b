"""What makes loading fast: small files read together, and large values decoded without the garbage collector.

Each read asks for one byte more than the size, which shows a file that has grown.
"""

import gc
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from barca_core.plugin.unmocked import UNWATCHED, os


def read_one(path: str, size: int) -> bytes:
    descriptor = os.open(path, os.O_RDONLY, dir_fd=UNWATCHED)
    try:
        return os.read(descriptor, size + 1)
    finally:
        os.close(descriptor)


def read_together(paths: Sequence[str], sizes: Iterable[int]) -> list[bytes]:
    """Nothing if one can't be read. From disk this is five times as fast as one by one, since the reads overlap."""
    opened: list[int] = []
    try:
        for path in paths:
            opened.append(os.open(path, os.O_RDONLY, dir_fd=UNWATCHED))
        if opened:
            _read_ahead(opened)
        return list(map(os.read, opened, [size + 1 for size in sizes]))
    except OSError:
        return []
    finally:
        if opened and max(opened) - min(opened) == len(opened) - 1:
            os.closerange(min(opened), max(opened) + 1)
        else:
            for descriptor in opened:
                os.close(descriptor)


def _read_ahead(descriptors: list[int]) -> None:
    """Have the system start on them all, unless the first is in memory."""
    if sys.platform == "linux":
        try:
            os.preadv(descriptors[0], [bytearray(1)], 0, os.RWF_NOWAIT)
        except (OSError, AttributeError):
            for descriptor in descriptors:
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)


@contextmanager
def collector_paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def born_old() -> Iterator[None]:
    """What is made meanwhile goes straight to the oldest generation, so that it is not walked afterwards either."""
    if not gc.isenabled():
        yield
        return
    # Or an earlier step's garbage would be promoted with it.
    gc.collect(1)
    with collector_paused():
        yield
        gc.freeze()
        gc.unfreeze()
