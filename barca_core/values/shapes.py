"""The short description of a value that `status` shows. Its cost does not grow with the value."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, BinaryIO

from barca_core.model.results import Shape
from barca_core.values.conversion import library_of
from barca_core.values.errors import type_name

# How many rows are looked at for a list's columns, and how many of its columns or of a dict's keys are named.
ROWS = 100
NAMES = 100

_SCALARS = {type(None): "null", bool: "bool", int: "int", float: "float", str: "str"}


def shape_of(value: Any) -> Shape:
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
    library = library_of(value)
    if library == "arrow":
        return _table(len(value), zip(value.column_names, value.schema.types, strict=True))
    if library:
        rows = len(value) if library in ("pandas", "polars") else None
        schema = value.collect_schema().items() if library == "polars_lazy" else None
        return _table(rows, schema or zip(value.columns, value.dtypes, strict=True))
    return {"type": type_name(value)}


def parquet_shape(file: BinaryIO) -> Shape:
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file)
    return _table(parquet.metadata.num_rows, ((field.name, field.type) for field in data_fields(parquet.schema_arrow)))


def data_fields(schema: Any) -> list[Any]:
    """All of an Arrow schema but pandas' row numbers."""
    return [field for field in schema if field.name != "__index_level_0__" or "int" not in str(field.type)[:4]]


def _table(rows: int | None, columns: Iterable[tuple[object, object]]) -> Shape:
    return {"type": "table", "rows": rows, "columns": [{"name": str(name), "type": str(t)} for name, t in columns]}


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
