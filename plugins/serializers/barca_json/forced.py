"""JSON's usual conversions, for a step or a sink that names the format: tuples become lists, and keys strings."""

import json
from typing import Any

from barca_core.plugin import Unfit


def converted(value: Any) -> bytes:
    try:
        text = json.dumps(value, default=_simpler, separators=(",", ":"))
        json.loads(text, object_pairs_hook=_refuse_repeats)
    except (TypeError, ValueError, RecursionError) as error:
        raise Unfit(str(error)) from None
    return text.encode()


def _simpler(value: Any) -> Any:
    if type(value).__module__ == "numpy" and value.dtype.kind in "biufU" and value.dtype.char != "g":
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"JSON has no form for a {type(value).__name__}")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("two keys of one dict have the same text")
