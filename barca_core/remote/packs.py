"""The format of a pack (any file on a remote but an artifact): a magic line, a signature, and compressed msgpack."""

import hmac
import os
import zlib
from typing import Any

from barca_core.model.packing import pack, unpack

# Part of every pack's folder, so that versions of the format can share a remote without meeting.
VERSION = "v1"
_MAGIC = b"barca pack 1\n"
_UNSIGNED = bytes(32)
_MOST_BYTES = 512_000_000


class MalformedPack(Exception):
    """A pack, or a record in it, can't be trusted. The text reads on from the pack's name."""


class Signer:
    """Turns content into packs and back, signing and checking them if there is a key."""

    def __init__(self, env: str, key: str) -> None:
        self._env = env
        self._key = os.fsencode(key)

    def sign(self, name: str, content: object) -> bytes:
        body = zlib.compress(pack(content), 1)
        return _MAGIC + self._signature(name, body) + body

    def verify(self, name: str, data: bytes) -> tuple[Any, ...]:
        start = len(_MAGIC) + len(_UNSIGNED)
        if not data.startswith(_MAGIC):
            raise MalformedPack("is not a pack of records")
        if self._key and not hmac.compare_digest(data[len(_MAGIC) : start], self._signature(name, data[start:])):
            raise MalformedPack("is not signed with this signing key")
        try:
            inflater = zlib.decompressobj()
            content = unpack(inflater.decompress(data[start:], _MOST_BYTES))
        except (zlib.error, ValueError, TypeError):
            raise MalformedPack("is damaged") from None
        if not inflater.eof or type(content) is not tuple:
            raise MalformedPack("is damaged")
        return content

    def _signature(self, name: str, body: bytes) -> bytes:
        """It covers the name, so a pack can't be passed off as newer or as another environment's."""
        return hmac.digest(self._key, f"{self._env}/{name}\0".encode() + body, "sha256") if self._key else _UNSIGNED


def time_prefix(seconds: float) -> str:
    """The start of a pack's name, by which names sort from old to new."""
    return f"{int(seconds * 1e6):014x}"


def with_types(value: Any, *types: type | tuple[type, ...]) -> Any:
    """`value`, if it is an array of exactly these types."""
    if type(value) is not tuple or len(value) != len(types) or not all(map(isinstance, value, types)):
        raise MalformedPack("holds a malformed record")
    return value
