"""Any value as valid JSON, for people and scripts to look at."""

import json
import math
from collections.abc import Mapping, Set
from itertools import islice
from typing import Any

from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.conversion import collected, library_of, to_arrow
from barca_core.values.errors import Unstorable
from barca_core.values.shapes import data_fields

# Deeper values are cut off, as few JSON readers could take them.
DEPTH = 200


def to_json(value: Any) -> bytes:
    return json.dumps(plain(value), ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")


def sample(artifact_io: ArtifactIO, artifact: Reference, n: int) -> Any:
    """The first `n` rows, items or entries, ready for JSON. None for a pickle, as loading one imports project code."""
    if artifact[1] == "parquet":
        import pyarrow.parquet as pq

        with pq.ParquetFile(artifact_io.check(artifact).path) as file:
            batches = file.iter_batches(max(n, 1), columns=[field.name for field in data_fields(file.schema_arrow)])
            return plain(list(islice((row for batch in batches for row in batch.to_pylist()), n)))
    if artifact[1] == "pickle":
        return None
    value = artifact_io.restore(artifact, "")
    if isinstance(value, dict):
        return plain(dict(islice(value.items(), n)))
    return plain(value[:n] if isinstance(value, list) or library_of(value) else value)


def plain(value: Any) -> Any:
    """`value` made of dicts with string keys, lists, strings, finite numbers, booleans and None."""
    return _plain(value, set())


def _plain(value: Any, above: set[int]) -> Any:
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if kind is int:
        # Python refuses to print longer ones in decimal.
        return value if value.bit_length() < 14_000 else hex(value)
    if kind is float:
        return value if math.isfinite(value) else None
    if id(value) in above or len(above) > DEPTH:
        return "..."
    above.add(id(value))
    try:
        if kind is dict:
            return {key if type(key) is str else _key(key, above): _plain(v, above) for key, v in value.items()}
        return [_plain(item, above) for item in value] if kind is list else _plain(_simpler(value), above)
    finally:
        above.remove(id(value))


def _key(key: Any, above: set[int]) -> str:
    key = _plain(key, above)
    return key if isinstance(key, str) else json.dumps(key)


def _simpler(value: Any) -> Any:
    import base64
    import collections
    import dataclasses
    import datetime
    import decimal
    import enum
    import os
    import uuid

    if library_of(value):
        return _rows(collected(value))
    package = str(type(value).__module__).partition(".")[0]
    if package == "pandas" and type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, enum.Enum):
        return value.value
    if package == "numpy" and hasattr(value, "tolist"):
        if value.dtype.kind in "mM":
            return list(value) if value.ndim else value.astype(f"{value.dtype.kind}8[us]").item()
        return float(value) if value.dtype.kind == "f" and not value.ndim else value.tolist()
    if package == "pandas" and type(value).__name__ in ("Period", "Interval"):
        return str(value)
    if package == "pandas" and hasattr(value, "iloc") and value.index.is_unique and not hasattr(value.index, "step"):
        return value.to_dict()
    if package in ("pandas", "polars") and hasattr(value, "to_list"):
        return value.to_list()
    if package == "pyarrow" and hasattr(value, "to_pylist"):
        return value.to_pylist()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if isinstance(value, list | tuple | collections.deque):
        return list(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, decimal.Decimal | uuid.UUID | os.PathLike):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return repr(value)


def _rows(table: Any) -> Any:
    if library_of(table) == "polars":
        return table.to_dicts()
    if library_of(table) == "arrow":
        return table.to_pylist()
    # Through Arrow, dicts in a column would gain each other's keys.
    names = list(table.columns)
    rows = [dict(zip(names, row, strict=True)) for row in table.itertuples(index=False, name=None)]
    try:
        index = to_arrow(table.iloc[:, :0]).to_pylist()
    except Unstorable:
        index = [{"index": label} for label in table.index]
    return [{**row, **labels} for row, labels in zip(rows, index, strict=False)] if index else rows
