"""`BARCA_LOG=debug`: barca's own decisions on standard error. `logging` would add a tenth to a cached `get`."""

import os
import sys
from contextlib import suppress

from barca_core.model.escaping import one_line

# Callers test this first, so that no message is built while it is off.
DEBUG = os.environ.get("BARCA_LOG", "").lower() == "debug"


def debug(subject: str, message: str) -> None:
    with suppress(OSError):
        print(one_line(f"[barca] debug: {subject}: {message}"), file=sys.stderr, flush=True)
