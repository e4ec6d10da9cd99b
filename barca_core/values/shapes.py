"""The short description of a value that `status` shows. Its cost does not grow with the value."""

from contextlib import suppress
from itertools import islice
from typing import Any

from barca_core.model.results import Shape
from barca_core.model.serializing import Unfit
from barca_core.values.errors import type_name
from barca_core.values.libraries import DataLibraries

# How many rows are looked at for a list's columns, and how many of its columns or of a dict's keys are named.
ROWS = 100
NAMES = 100

_SCALARS = {type(None): "null", bool: "bool", int: "int", float: "float", str: "str"}


def shape_of(value: Any, libraries: DataLibraries) -> Shape:
    kind = type(value)
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if kind is dict:
        return {"type": "dict", "keys": [key[:200] for key in islice(value, NAMES) if type(key) is str]}
    if kind is list:
        shape = {"type": "list", "rows": len(value)}
        if value and type(value[0]) is dict:
            shape["columns"] = _columns(value[:ROWS])
        return shape
    if table_type := libraries.type_of(value):
        with suppress(Unfit):
            return table_type.shape(value)
    return {"type": type_name(value)}


def _columns(rows: list[Any]) -> list[dict[str, str]]:
    kinds: dict[Any, dict[type, None]] = {}
    for row in rows:
        if type(row) is dict:
            for name, cell in islice(row.items(), NAMES):
                kinds.setdefault(name, {})[type(cell)] = None
    return [
        {"name": str(name), "type": " | ".join(_SCALARS.get(kind) or kind.__name__ for kind in seen)}
        for name, seen in islice(kinds.items(), NAMES)
    ]
