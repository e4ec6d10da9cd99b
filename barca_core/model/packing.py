"""msgpack as barca uses it for messages and records: arrays come back as tuples, and any str survives."""

from collections.abc import Sequence
from typing import Any

import msgpack

# Making a packer takes as long as packing a result. One that is in use is not here, so threads never share it.
_idle: list[Any] = []
_KEPT_BYTES = 1 << 16
_ARRAY_32 = b"\xdd"


def pack(value: object) -> bytes:
    try:
        packer = _idle.pop()
    except IndexError:
        packer = msgpack.Packer(unicode_errors="surrogatepass", buf_size=1024)
    packed: bytes = packer.pack(value)
    if len(packed) < _KEPT_BYTES:
        _idle.append(packer)
    return packed


def unpack(data: bytes | memoryview) -> Any:
    return msgpack.unpackb(data, use_list=False, strict_map_key=False, unicode_errors="surrogatepass")


def unpack_each(packed: Sequence[bytes]) -> Any:
    return unpack(b"".join([_ARRAY_32, len(packed).to_bytes(4), *packed]))
