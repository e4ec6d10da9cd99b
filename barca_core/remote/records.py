"""A result as it is shared, the checks that it must pass, and the names of the packs that hold records.

A pack is named records/v1/<shard>/<time>-<writer>-<tags>. Its tags say what it holds, so one listing of a shard tells
which packs are worth reading. A tag is the start of a definition, and of a cache key or, for many keys, a scope.
A pack that was merged from others ends with an entry that says when each of its records was uploaded.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from barca_core.cache.hashes import changed_in_place, trace_id
from barca_core.model.packing import unpack
from barca_core.model.results import Access, Result, Trace
from barca_core.model.tuples import NamedTuple
from barca_core.remote.packs import RECORDS, MalformedPack, with_types

# So many fit in a file's name.
MOST_TAGS = 24
TAG_LENGTH = 8
# On a merged pack that is too large to be merged again.
FULL_TAG = "f" * TAG_LENGTH
# In the place of a cache key, so that a look-up passes over that entry.
_UPLOADED = "uploaded"
PACK_NAME = re.compile(rf"{RECORDS}/[0-9a-f]/[0-9a-f]{{14}}-([0-9a-f]{{8}})-(?:[0-9a-f]{{8}})+")

_RESULT_TYPES = str, str, str, int, str, str, str, str, str, dict, bool, float, (float, type(None))
# Version 0.1 wrote only this many.
_FIRST_FIELDS = 11
_PATH = re.compile(r"artifacts/[\w-][\w.-]{0,200}/([0-9a-f]{32})\.[\w.-]{1,40}")
_DIGESTS = re.compile(r"[0-9a-f]{32} [0-9a-f]{32} [0-9a-f]{32}")


class RemoteRecord(NamedTuple):
    """A result as a pack holds it, with what its step read."""

    cache_key: str
    created: float
    packed: bytes
    trace: Trace
    # The artifact, if it is small.
    data: bytes | None


def shard_of(definition: str) -> str:
    return f"{RECORDS}/{definition[0]}"


def tag_of(definition: str, digest: str = "") -> str:
    return definition[1:4] + digest[:5]


def tags_in(name: str) -> list[str]:
    text = name.rpartition("-")[2]
    return [text[start : start + TAG_LENGTH] for start in range(0, len(text), TAG_LENGTH)]


def dated_records(name: str, content: Sequence[Any]) -> list[tuple[str, Any]]:
    """A pack's unchecked records, each after the `time_prefix` of its upload."""
    with suppress(MalformedPack, IndexError):
        word, times = with_types(content[-1], str, tuple)
        if word == _UPLOADED and list(map(type, times)) == [str] * (len(content) - 1):
            return list(zip(times, content, strict=False))
    time = name.rpartition("/")[2].partition("-")[0]
    return [(time, record) for record in content]


def merged_content(dated: Collection[tuple[str, Any]]) -> list[Any]:
    """The reverse of `dated_records`."""
    return [*(record for _, record in dated), (_UPLOADED, [time for time, _ in dated])]


def parse_records(content: Iterable[Any]) -> Iterator[tuple[RemoteRecord, Result]]:
    """Those of a pack's records that are sound."""
    for plain in content:
        with suppress(MalformedPack):
            yield parse_record(plain)


def parse_record(plain: Any) -> tuple[RemoteRecord, Result]:
    """Raises MalformedPack unless it is a record whose artifact lies inside the cache."""
    cache_key, created, packed, accesses, data = with_types(plain, str, float, bytes, tuple, (bytes, type(None)))
    try:
        fields = unpack(packed)
        result = Result(*with_types(fields, *_RESULT_TYPES[: max(len(fields), _FIRST_FIELDS)]))
        json.dumps(result.shape)
    except (ValueError, TypeError, RecursionError):
        raise MalformedPack("holds a malformed record") from None
    path = _PATH.fullmatch(result.path)
    if not path or path[1] != result.run_hash:
        raise MalformedPack("names a file that is not its own artifact")
    trace = tuple(Access(*with_types(access, str, str, str)) for access in accesses)
    if (
        not _DIGESTS.fullmatch(f"{result.digest} {result.cache_key} {result.data_version}")
        or (result.cache_key, result.trace) != (cache_key, trace_id(trace))
        or not 0 <= result.size < 2**50
        or changed_in_place(trace)
        or any("\0" in access.name for access in trace)
    ):
        raise MalformedPack("holds a malformed record")
    return RemoteRecord(cache_key, created, packed, trace, data), result
