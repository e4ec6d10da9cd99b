"""A partition key as it travels between processes, and the limit on how many a node may have."""

from typing import Any

from barca_core.model.errors import UsageError

MAX_KEYS = 5_000_000

# A str as it is. Anything else as its text, what sets it apart from others with that text, what it sorts by, its
# value, and a number that equal values share. The value is itself, its pickle, or for a time dimension its `Period`.
Key = str | tuple[str, str, Any, Any, int]
# Its start and end, in seconds since 1970, and its time zone. A plain tuple, since there is one for every key.
Period = tuple[int, int, str]


def too_many_keys(place: str) -> UsageError:
    return UsageError(f"{place}: there are more than {MAX_KEYS:,} partition keys.", "Use fewer, coarser keys.")
