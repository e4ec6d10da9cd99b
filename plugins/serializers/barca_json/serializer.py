"""JSON for the values that it gives back exactly.

Small values go through the standard library, since importing orjson would cost more than it saves. Line breaks tell
`load` how a large file was written: one at the end means that only the standard library reads it exactly, and those
inside divide a long list into runs that are decoded one at a time, which halves the memory needed.
"""

import gc
import json
from typing import Any, BinaryIO

import msgpack

from barca_core.plugin import Options, Reader, Stored, Unfit, read_options

SMALL_BYTES = 1 << 16
RUN_ITEMS = 2048
# orjson refuses deeper nesting. The standard library might write it, and then overflow the stack of a consumer.
_DEEPEST = 255

_INEXACT = "JSON would not give it back exactly"
_decode = json.JSONDecoder().raw_decode
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")).encode


class JsonSerializer:
    extension = "json"

    def __init__(self, options: Options) -> None:
        read_options("json", options)

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        runs = _runs(value) if type(value) is list and len(value) > RUN_ITEMS else [_exact(value)]
        if runs[-1] is None:
            if not forced:
                raise Unfit(_INEXACT)
            from barca_json.forced import converted

            runs = [converted(value) + b"\n"]
        for run in runs:
            file.write(run or b"")

    def load(self, stored: Stored, reader: Reader) -> Any:
        data = stored.read()
        if len(data) <= SMALL_BYTES:
            return _decode(data.decode())[0]
        # Decoding makes no cycles, and the collector would walk the growing value again and again.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return json.loads(data) if data.endswith(b"\n") else _load_large(data)
        finally:
            if collecting:
                gc.enable()


def _exact(value: Any, small: int = SMALL_BYTES) -> bytes | None:
    """`value` as JSON, or None if it would come back as something else."""
    try:
        # Refuses tuples, sets, subclasses, enums, dates, integers beyond 64 bits and cycles, at the speed of C.
        packed = msgpack.Packer(strict_types=True, buf_size=256).pack(value)
        if len(packed) <= small:
            text = _encode(value)
            if len(text) < _DEEPEST or text.count("[") + text.count("{") < _DEEPEST:
                # Keys that are no strings would become strings.
                return text.encode() if "{" not in text or _decode(text)[0] == value else None
        import orjson

        data = orjson.dumps(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    # orjson writes NaN and infinity as null. Packed, they start with these bytes, as few other things do.
    if b"null" in data and (b"\xcb\x7f" in packed or b"\xcb\xff" in packed) and orjson.loads(data) != value:
        return None
    return data


def _runs(items: list[Any]) -> list[bytes | None]:
    """The pieces of a long list's file, ending with None if it has no exact form."""
    pieces: list[bytes | None] = []
    for start in range(0, len(items), RUN_ITEMS):
        run = _exact(items[start : start + RUN_ITEMS], small=SMALL_BYTES // 16)
        if run is None:
            return [None]
        pieces += b",\n" if start else b"[", run[1:-1]
    return [*pieces, b"]"]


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
