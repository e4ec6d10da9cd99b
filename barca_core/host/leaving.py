"""Ends the process without freeing every object first, which can take longer than a whole command."""

import atexit
import os
import sys
from contextlib import suppress
from typing import NoReturn


def leave(status: int, *, close_files: bool = False) -> NoReturn:
    """With `close_files`, on Linux, they are closed ahead of the memory, which the system frees first."""
    try:
        if threading := sys.modules.get("threading"):
            threading._shutdown()
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        if close_files:
            # Downwards, so that the step's own go before the socket whose end its parent waits for.
            for descriptor in sorted(map(int, os.listdir("/proc/self/fd")), reverse=True):
                with suppress(OSError):
                    os.close(descriptor)
    finally:
        os._exit(status)
