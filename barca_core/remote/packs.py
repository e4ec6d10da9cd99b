"""The format of a pack (any file on a remote but an artifact): a magic line, a signature, and compressed msgpack."""

import hmac
import os
import time
import zlib
from collections.abc import Mapping
from typing import Any

from barca_core.model.packing import pack, unpack

# Part of every pack's folder, so that versions of the format can share a remote without meeting.
VERSION = "v1"
# The folders, and what their packs hold: records, pins and observations, runs, the data versions that a command's
# results were computed from, and a note for each `barca remote gc` in progress.
RECORDS, LATEST, HISTORY, INPUTS, COLLECTING = (
    f"{folder}/{VERSION}" for folder in ("records", "heads", "history", "inputs", "gc")
)
_MAGIC = b"barca pack 1\n"
_UNSIGNED = bytes(32)
_BODY_START = len(_MAGIC) + len(_UNSIGNED)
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
        if not data.startswith(_MAGIC):
            raise MalformedPack("is not a pack of records")
        if self._key and not self.has_signed(name, data):
            raise MalformedPack("is not signed with this signing key")
        try:
            inflater = zlib.decompressobj()
            content = unpack(inflater.decompress(data[_BODY_START:], _MOST_BYTES))
        except (zlib.error, ValueError, TypeError):
            raise MalformedPack("is damaged") from None
        if not inflater.eof or type(content) is not tuple:
            raise MalformedPack("is damaged")
        return content

    def has_signed(self, name: str, data: bytes) -> bool:
        """Whether the pack is signed with this key or, if there is none, is unsigned."""
        return hmac.compare_digest(data[len(_MAGIC) : _BODY_START], self._signature(name, data[_BODY_START:]))

    def _signature(self, name: str, body: bytes) -> bytes:
        """It covers the name, so a pack can't be passed off as newer or as another environment's."""
        return hmac.digest(self._key, f"{self._env}/{name}\0".encode() + body, "sha256") if self._key else _UNSIGNED


def time_prefix(seconds: float) -> str:
    """The start of a pack's name, by which names sort from old to new."""
    return f"{int(seconds * 1e6):014x}"


def new_name(folder: str) -> str:
    return f"{folder}/{time_prefix(time.time())}-{os.urandom(4).hex()}"


def is_older(name: str, moment: float) -> bool:
    return name.rpartition("/")[2] < time_prefix(max(moment, 0))


def check_origin(at: float, *digests: Mapping[Any, Any]) -> None:
    """Raise unless what a pin or a tag says of its origin is a likely time, and mappings of text to text."""
    texts = (text for mapping in digests for pair in mapping.items() for text in pair)
    if not (0 < at < 1e11 and all(type(text) is str for text in texts)):
        raise MalformedPack("holds a malformed record")


def with_types(value: Any, *types: type | tuple[type, ...]) -> Any:
    """`value`, if it is an array of exactly these types."""
    if type(value) is not tuple or len(value) != len(types) or not all(map(isinstance, value, types)):
        raise MalformedPack("holds a malformed record")
    return value
