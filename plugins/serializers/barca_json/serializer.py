"""JSON for the values that it gives back exactly.

Small values go through the standard library, since importing orjson would cost more than it saves. Line breaks tell
`load` how a large file was written: one at the end means that only the standard library reads it exactly, and those
inside divide a long list into runs that are decoded one at a time, which halves the memory needed.
"""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgpack

from barca_core.plugin import Options, Reader, Stored, Unfit, read_options
from barca_core.plugin.serializers import BaseSerializer
from barca_json.survey import INEXACT, ValueSurvey

SMALL_BYTES = 1 << 16
RUN_ITEMS = 2048
# orjson refuses deeper nesting. The standard library might write it, and then overflow the stack of a consumer.
_DEEPEST = 255
_LONG: dict[type, int] = {list: RUN_ITEMS, dict: RUN_ITEMS, str: SMALL_BYTES, bytes: SMALL_BYTES}

_decode = json.JSONDecoder().raw_decode
# What `json.dumps` builds anew for each value, which takes longer than encoding a small one. It is not documented.
_encode = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    None, json.JSONEncoder().default, json.encoder.encode_basestring, None, ":", ",", False, False, False
)


class JsonSerializer(BaseSerializer):
    """Stores plain data as JSON."""

    extension = "json"

    def __init__(self, options: Options) -> None:
        read_options("json", options)
        self._wrote_tree = False

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        self._wrote_tree = False
        try:
            pieces = [small] if (small := _small(value)) else self._large(value)
            if forced:
                pieces = list(pieces)
        except Unfit:
            if not forced:
                raise
            from barca_json.forced import converted

            pieces = [converted(value, self.libraries), b"\n"]
        for piece in pieces:
            file.write(piece)

    def wrote_unshared(self) -> bool:
        return self._wrote_tree

    def load(self, stored: Stored, reader: Reader) -> Any:
        data = stored.read()
        if len(data) <= SMALL_BYTES:
            return _decode(data.decode())[0]
        return json.loads(data) if data.endswith(b"\n") else _load_large(data)

    def _large(self, value: Any) -> Iterator[bytes]:
        yield from _large(value, survey := ValueSurvey())
        self._wrote_tree = survey.is_tree


def _small(value: Any) -> bytes | None:
    """`value` as JSON, or None if it is large. Raises Unfit if it would come back as something else."""
    if _is_long(value):
        return None
    try:
        # Refuses tuples, sets, subclasses, enums, dates, integers beyond 64 bits and cycles, at the speed of C.
        if len(msgpack.Packer(strict_types=True, buf_size=256).pack(value)) > SMALL_BYTES:
            return None
        text = "".join(_encode(value, 0))
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise Unfit(INEXACT) from None
    if len(text) >= _DEEPEST and text.count("[") + text.count("{") >= _DEEPEST:
        return None
    # Keys that are no strings would become strings.
    if "{" in text and _decode(text)[0] != value:
        raise Unfit(INEXACT)
    return text.encode()


def _is_long(value: Any) -> bool:
    """Whether a glance shows that it is large, which spares it being packed to find that out."""
    if (kind := type(value)) in _LONG and len(value) > _LONG[kind]:
        return True
    for item in value.values() if kind is dict else value if kind is list else ():
        if type(item) in _LONG and len(item) > _LONG[type(item)]:
            return True
    return False


def _large(value: Any, survey: ValueSurvey) -> Iterator[bytes]:
    import orjson

    try:
        if type(value) is not list or len(value) <= RUN_ITEMS:
            survey.add_value(value)
            yield orjson.dumps(value)
            return
        for start in range(0, len(value), RUN_ITEMS):
            survey.add_run(value, run := slice(start, start + RUN_ITEMS))
            yield b",\n" if start else b"["
            yield orjson.dumps(value[run])[1:-1]
        yield b"]"
    except orjson.JSONEncodeError:
        raise Unfit(INEXACT) from None


def _load_large(data: bytes) -> Any:
    import orjson

    if b"\n" not in data:
        return orjson.loads(data)
    items, start = [], 1
    while start:
        end = data.find(b"\n", start)
        items += orjson.loads(b"[%b]" % data[start : end - 1 if end > 0 else -1])
        start = end + 1
    return items
