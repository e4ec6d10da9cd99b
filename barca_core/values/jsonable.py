"""Any value as valid JSON, for people and scripts to look at."""

import json
import math
from collections.abc import Mapping, Set
from itertools import islice
from typing import Any

from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.libraries import DataLibraries

# Deeper values are cut off, as few JSON readers could take them.
DEPTH = 200


def to_json(value: Any, libraries: DataLibraries) -> bytes:
    text = json.dumps(plain(value, libraries), ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace")


def sample(artifact_io: ArtifactIO, artifact: Reference, count: int) -> Any:
    """The first rows, items or entries, ready for JSON. None for a format that is not sampled."""
    if not artifact_io.serializer_of(artifact).sampled:
        return None
    value = start_of(artifact_io, artifact, count)
    if isinstance(value, dict):
        value = dict(islice(value.items(), count))
    return plain(value[:count] if isinstance(value, list) else value, artifact_io.libraries)


def start_of(artifact_io: ArtifactIO, artifact: Reference, count: int) -> Any:
    """The first rows of a stored table, or the whole of any other value."""
    value = artifact_io.serializer_of(artifact).first_rows(artifact_io.check(artifact), count)
    if value is None:
        value = artifact_io.restore(artifact, "")
    return artifact_io.libraries.rows(value, count) if artifact_io.libraries.type_of(value) else value


def plain(value: Any, libraries: DataLibraries) -> Any:
    """`value` made of dicts with string keys, lists, strings, finite numbers, booleans and None."""
    return _plain(value, libraries, set())


def _plain(value: Any, libraries: DataLibraries, above: set[int]) -> Any:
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
            return {_key(key, libraries, above): _plain(item, libraries, above) for key, item in value.items()}
        if kind is list:
            return [_plain(item, libraries, above) for item in value]
        return _plain(_simpler(value, libraries), libraries, above)
    finally:
        above.remove(id(value))


def _key(key: Any, libraries: DataLibraries, above: set[int]) -> str:
    if type(key) is not str:
        key = _plain(key, libraries, above)
    return key if isinstance(key, str) else json.dumps(key)


def _simpler(value: Any, libraries: DataLibraries) -> Any:
    import base64
    import collections
    import dataclasses
    import datetime
    import decimal
    import enum
    import os
    import uuid

    if libraries.type_of(value):
        return libraries.rows(value, None)
    if (shown := libraries.values_of(value).for_display(value)) is not NotImplemented:
        return shown
    if isinstance(value, enum.Enum):
        return value.value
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
