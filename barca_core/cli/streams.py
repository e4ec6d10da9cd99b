"""Sets up the command's standard streams, so that the loss of one can't stop a run."""

import io
import os
import sys
from typing import Any


class _Expendable(io.FileIO):
    """A stream that drops what can't be written, as when its terminal has gone or its disk is full."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def set_up_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # It was closed, and the first file that barca opens must not take its number.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.open(os.devnull, os.O_RDWR), mode, closefd=False))  # noqa: SIM115
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        stream.reconfigure(errors="backslashreplace")
        # A reply that is lost on its way to a file or a program is an error.
        if name == "stderr" or stream.isatty():
            buffer = io.BufferedWriter(_Expendable(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True))
