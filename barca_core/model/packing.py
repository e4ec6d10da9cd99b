"""msgpack as barca uses it for messages and records: arrays come back as tuples, and any str survives."""

from typing import Any

import msgpack


def pack(value: object) -> bytes:
    packed: bytes = msgpack.Packer(unicode_errors="surrogatepass", buf_size=1024).pack(value)
    return packed


def unpack(data: bytes | memoryview) -> Any:
    return msgpack.unpackb(data, use_list=False, strict_map_key=False, unicode_errors="surrogatepass")
