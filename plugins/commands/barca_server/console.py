"""The lines that `serve` and `watch` write about themselves."""

import sys
from contextlib import suppress

from barca_core.model.escaping import escaped


def print_status(text: str) -> None:
    with suppress(OSError):
        sys.stderr.write(f"[barca] {escaped(text)}\n")
        sys.stderr.flush()
