"""Lines at the bottom of a terminal that are redrawn in place."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TextIO

# With the terminal's own wrapping off, a character whose width is misjudged can't add a row that is never erased.
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_ERASE_ROW, _UP = "\r\x1b[K", "\x1b[A"


class Footer:
    """Writes to a stream, and keeps some lines below all that it writes. It draws those only on a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self.can_draw = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._stream = stream
        self._rows: list[str] = []

    def write(self, text: str) -> None:
        """`text` must end in a newline, unless the footer is empty."""
        self._replace(text, self._rows)

    def show(self, lines: Sequence[str]) -> None:
        rows = []
        if self.can_draw and lines:
            with suppress(OSError):
                width, height = os.get_terminal_size(self._stream.fileno())
                rows = [row for line in lines for row in _wrapped(line, max((width or 80) - 1, 2))]
                # What scrolls off the top can't be erased.
                rows = rows[-max((height or 24) - 1, 1) :]
        if rows != self._rows:
            self._replace("", rows)

    def _replace(self, text: str, rows: list[str]) -> None:
        erased = _UP.join([_ERASE_ROW] * len(self._rows))
        self._rows = rows
        self._stream.write(erased + text + (_WRAP_OFF + "\n".join(rows) + _WRAP_ON if rows else ""))
        self._stream.flush()


def _wrapped(line: str, width: int) -> Iterator[str]:
    from unicodedata import east_asian_width

    row, used = "", 0
    for character in line.expandtabs():
        needed = 2 if east_asian_width(character) in "WF" else 1
        if used + needed > width:
            yield row
            row, used = "", 0
        row, used = row + (character if character.isprintable() else " "), used + needed
    yield row
