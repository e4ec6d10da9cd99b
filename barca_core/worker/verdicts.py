"""Reads what a check returned as a pass or a failure."""

import json
from typing import Any

from barca_core.values.jsonable import plain
from barca_core.values.libraries import DataLibraries

_ROWS_SHOWN = 5
_LONGEST_ROW = 300


def objection(value: Any, libraries: DataLibraries) -> str:
    """Why the check has failed, or "" if it has passed."""
    if value is None or ((type(value) is bool or libraries.values_of(value).is_bool(value)) and value):
        return ""
    if libraries.type_of(value):
        with libraries.eager(value) as (table_type, table):
            count, rows = table_type.shape(table)["rows"], libraries.rows(table, _ROWS_SHOWN)
    elif isinstance(value, list):
        count, rows = len(value), value[:_ROWS_SHOWN]
    else:
        return f"it returned {_shown(value, libraries)}"
    first = [_shown(row, libraries) for row in rows] + ["..."] * (count > len(rows))
    return f"{count:,} offending row{'s' * (count != 1)}: {', '.join(first)}" if count else ""


def _shown(value: Any, libraries: DataLibraries) -> str:
    text = json.dumps(plain(value, libraries), ensure_ascii=False).encode(errors="backslashreplace").decode()
    return text if len(text) <= _LONGEST_ROW else f"{text[:_LONGEST_ROW]}..."
