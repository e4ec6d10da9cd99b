"""JSON's usual conversions, for a step or a sink that names the format: tuples become lists, and keys strings."""

import json
from typing import Any

from barca_core.plugin import Unfit
from barca_core.plugin.serializers import LibraryLookup


def converted(value: Any, libraries: LibraryLookup) -> bytes:
    try:
        text = json.dumps(value, default=lambda item: _simpler(item, libraries), separators=(",", ":"))
        json.loads(text, object_pairs_hook=_refuse_repeats)
    except (TypeError, ValueError, RecursionError) as error:
        raise Unfit(str(error)) from None
    return text.encode()


def _simpler(value: Any, libraries: LibraryLookup) -> Any:
    if (builtin := libraries.values_of(value).as_builtin(value)) is not NotImplemented:
        return builtin
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"JSON has no form for a {type(value).__name__}")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("two keys of one dict have the same text")
