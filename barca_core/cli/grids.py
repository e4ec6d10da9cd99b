"""Draws a table in plain columns that fit the terminal."""

import sys
from itertools import zip_longest
from shutil import get_terminal_size
from textwrap import wrap

from barca_core.model.commands import Grid

_GAP = "  "
_NARROWEST = 12


def draw(grid: Grid) -> str:
    rows = [list(grid.headers), *([_cell(value) for value in row] for row in grid.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if sys.stdout.isatty():
        spare = get_terminal_size().columns - len(_GAP) * (len(widths) - 1)
        while sum(widths) > spare and max(widths) > _NARROWEST:
            widest = max(widths)
            second = max((width for width in widths if width < widest), default=0)
            widths[len(widths) - 1 - widths[::-1].index(widest)] = max(
                min(widest - 1, max(second, widest - (sum(widths) - spare))), _NARROWEST
            )
    lines = []
    for row in rows:
        cells = [[cell] if len(cell) <= width else wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
        for parts in zip_longest(*cells, fillvalue=""):
            lines.append(_GAP.join(map(str.ljust, parts, widths)).rstrip())
    return "\n".join(lines)


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
