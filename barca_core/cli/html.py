"""Replies that a notebook shows as the command would print them."""

from collections.abc import Callable, Iterable
from html import escape
from typing import Any, Self

from barca_core.model.commands import Grid

Lines = Callable[[dict[str, Any]], Iterable[str | Grid]]
_CELL = 'style="text-align: left"'


class Displayed:
    """Makes a value show in a notebook as the lines and tables that a command makes of its report."""

    report: dict[str, Any]
    lines: Lines

    def showing(self, report: dict[str, Any], lines: Lines) -> Self:
        self.report, self.lines = report, lines
        return self

    def _repr_html_(self) -> str:
        return "".join(_table(each) if isinstance(each, Grid) else _line(each) for each in self.lines(self.report))


class DisplayedDict(Displayed, dict[str, Any]):
    """A command's JSON."""


class DisplayedList(Displayed, list[dict[str, Any]]):
    """The entries that a command lists."""


def _line(text: str) -> str:
    return f'<pre style="margin: 0">{escape(text)}</pre>'


def _table(grid: Grid) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        texts = (escape("" if cell is None else str(cell)) for cell in cells)
        return "<tr>" + "".join(f"<{tag} {_CELL}>{text}</{tag}>" for text in texts) + "</tr>"

    return f"<table><thead>{row('th', grid.headers)}</thead>{''.join(row('td', each) for each in grid.rows)}</table>"
