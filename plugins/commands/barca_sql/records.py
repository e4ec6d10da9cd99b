"""JSON values as an Arrow table.

DuckDB's own reader guesses at dates, times and ids in text, and so changes it. Here text stays text, and a column
whose values share no type holds each as JSON text.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

# The column of a value that is not a dict.
_BARE = "json"
# More than this many names are data, such as the ids in a lookup table, and no header.
_MOST_COLUMNS = 1000


def records_table(values: Sequence[Any], added: Mapping[str, Sequence[Any]]) -> Any:
    """A list gives a row for each item, and any other value one row. An added column has a cell for each value."""
    lists = [value if type(value) is list else [value] for value in values]
    rows = [row for items in lists for row in items]
    names = dict.fromkeys(name for row in rows if type(row) is dict for name in row)
    if len(names) > _MOST_COLUMNS:
        columns = {_BARE: _as_text(rows)}
    else:
        records = [row if type(row) is dict else {_BARE: row} for row in rows]
        if not names or any(type(row) is not dict for row in rows):
            names[_BARE] = None
        columns = {name: _column([record.get(name) for record in records]) for name in names}
    for name, cells in added.items():
        columns[name] = _column([cell for cell, items in zip(cells, lists, strict=True) for _ in items])
    return pa.Table.from_arrays(list(columns.values()), list(map(_encodable, columns)))


def _column(cells: list[Any]) -> Any:
    kinds = set(map(type, cells)) - {type(None)}
    try:
        # Arrow would make a number of True.
        if len(kinds) < 2 or kinds == {int, float}:
            column = pa.array(cells)
            if "struct<>" not in str(column.type):
                return column
    except (pa.ArrowException, OverflowError, UnicodeError):
        if kinds == {int} and all(abs(cell) < 10**38 for cell in cells if cell):
            return pa.array(cells, pa.decimal128(38, 0))
    return _as_text(cells)


def _as_text(cells: list[Any]) -> Any:
    texts = (cell if cell is None or type(cell) is str else _json(cell) for cell in cells)
    return pa.array([text and _encodable(text) for text in texts], pa.string())


def _json(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False, default=str)


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
