"""When a file's stat can stand in for its content."""

import os

_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2_000_000_000
_SECOND_NS = 1_000_000_000


def signature(st: os.stat_result) -> str:
    """Changes with every write: a program can restore the size and the mtime, but not the ctime."""
    return f"{st.st_size}:{st.st_mtime_ns}:{st.st_ctime_ns}:{st.st_ino}"


def settled(st: os.stat_result, read_at_ns: int) -> bool:
    """Whether any write after `read_at_ns` (a `time.time_ns()` from before the read) would change the signature.

    A second write in the same tick of the filesystem's clock leaves the times as they were.
    """
    tick = _TICK_NS if st.st_ctime_ns % _SECOND_NS else _COARSE_TICK_NS
    # An mtime far in the future was set by hand, and the next write would replace it.
    return st.st_ctime_ns + tick < read_at_ns and abs(st.st_mtime_ns - read_at_ns) > tick
