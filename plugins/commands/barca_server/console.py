"""The lines that `serve` and `watch` write about themselves."""

import sys
from contextlib import suppress


def print_status(text: str) -> None:
    with suppress(OSError):
        sys.stderr.write(f"[barca] {text}\n")
        sys.stderr.flush()
