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

SMALL_BYTES = 1 << 16
RUN_ITEMS = 2048
# orjson refuses deeper nesting. The standard library might write it, and then overflow the stack of a consumer.
_DEEPEST = 255

_INEXACT = "JSON would not give it back exactly"
_decode = json.JSONDecoder().raw_decode
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")).encode


class JsonSerializer(BaseSerializer):
    """Stores plain data as JSON."""

    extension = "json"

    def __init__(self, options: Options) -> None:
        read_options("json", options)

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        if not forced:
            for piece in _pieces(value):
                file.write(piece)
            return
        try:
            pieces = list(_pieces(value))
        except Unfit:
            from barca_json.forced import converted

            pieces = [converted(value, self.libraries), b"\n"]
        file.writelines(pieces)

    def load(self, stored: Stored, reader: Reader) -> Any:
        data = stored.read()
        if len(data) <= SMALL_BYTES:
            return _decode(data.decode())[0]
        return json.loads(data) if data.endswith(b"\n") else _load_large(data)


def _pieces(value: Any) -> Iterator[bytes]:
    if type(value) is not list or len(value) <= RUN_ITEMS:
        yield _exact(value, SMALL_BYTES)
        return
    for start in range(0, len(value), RUN_ITEMS):
        yield b",\n" if start else b"["
        yield _exact(value[start : start + RUN_ITEMS], SMALL_BYTES // 16)[1:-1]
    yield b"]"


def _exact(value: Any, small: int) -> bytes:
    """`value` as JSON. Raises Unfit if it would come back as something else."""
    try:
        # Refuses tuples, sets, subclasses, enums, dates, integers beyond 64 bits and cycles, at the speed of C.
        packed = msgpack.Packer(strict_types=True, buf_size=256).pack(value)
        if len(packed) <= small:
            text = _encode(value)
            if len(text) < _DEEPEST or text.count("[") + text.count("{") < _DEEPEST:
                # Keys that are no strings would become strings.
                if "{" in text and _decode(text)[0] != value:
                    raise Unfit(_INEXACT)
                return text.encode()
        import orjson

        data = orjson.dumps(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise Unfit(_INEXACT) from None
    # orjson writes NaN and infinity as null. Packed, they start with these bytes, as few other things do.
    if b"null" in data and (b"\xcb\x7f" in packed or b"\xcb\xff" in packed) and orjson.loads(data) != value:
        raise Unfit(_INEXACT)
    return data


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
