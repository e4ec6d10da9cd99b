"""Draws a table in plain columns that fit the terminal."""

import sys
from collections.abc import Iterator
from itertools import zip_longest
from textwrap import wrap
from unicodedata import combining, east_asian_width

from barca_core.model.commands import Grid
from barca_core.model.escaping import one_line

_GAP = "  "
_NARROWEST = 12


def draw(grid: Grid) -> str:
    rows = [[_cell(value) for value in row] for row in (grid.headers, *grid.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    if sys.stdout.isatty():
        from shutil import get_terminal_size

        room = get_terminal_size().columns - len(_GAP) * (len(widths) - 1)
        if sum(widths) > room:
            words = [max(map(_width, " ".join(column).split()), default=0) for column in zip(*rows, strict=True)]
            # Prose is wrapped before any name is cut.
            _narrow(widths, [max(word, _NARROWEST) for word in words], room)
            _narrow(widths, [_NARROWEST] * len(widths), room)
        if sum(widths) > room and len(widths) > 2 and grid.rows:
            return "\n\n".join(_record(rows[0], row) for row in rows[1:])
    return "\n".join(line for row in rows for line in _lines(row, widths))


def _narrow(widths: list[int], floors: list[int], room: int) -> None:
    widths[:] = [min(width, max(room, _NARROWEST)) for width in widths]
    while sum(widths) > room and (able := [place for place, width in enumerate(widths) if width > floors[place]]):
        widths[max(able, key=widths.__getitem__)] -= 1


def _record(headers: list[str], row: list[str]) -> str:
    """A row that is too wide for any table, with a line for each column."""
    first, *others = zip(headers, row, strict=True)
    return draw(Grid(first, others))


def _lines(row: list[str], widths: list[int]) -> Iterator[str]:
    cells = [
        [cell] if _width(cell) <= width else _wrapped(cell, width) for cell, width in zip(row, widths, strict=True)
    ]
    for parts in zip_longest(*cells, fillvalue=""):
        yield _GAP.join(part + " " * (width - _width(part)) for part, width in zip(parts, widths, strict=True)).rstrip()


def _wrapped(cell: str, width: int) -> list[str]:
    lines = wrap(cell, width, break_on_hyphens=False)
    return lines if all(_width(line) <= width for line in lines) else wrap(cell, width // 2)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(letter) else 1 + (east_asian_width(letter) in "WF") for letter in text)


def _cell(value: object) -> str:
    return "" if value is None else one_line(str(value))
