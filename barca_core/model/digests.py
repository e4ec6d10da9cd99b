"""The one hash function behind every digest: the first 128 bits of SHA-256, in hex."""

from collections.abc import Iterable
from hashlib import file_digest, sha256

LENGTH = 32
new_hasher = sha256


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:LENGTH]


def digest_of(*parts: str) -> str:
    """The digest of several strings, of which only the last may contain a NUL."""
    return sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()[:LENGTH]


def digest_file(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file_digest(file, sha256).hexdigest()[:LENGTH]


def digests_of(rows: Iterable[Iterable[str]]) -> list[str]:
    """`digest_of` for each of many rows."""
    return [sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:LENGTH] for text in map("\0".join, rows)]


def slot_of(cache_key: str) -> int:
    """The start of a cache key, by which results are indexed."""
    return int(cache_key[:15], 16)


def joined(digests: set[str]) -> str:
    """One digest for a set of them. The empty one stands for none."""
    present = sorted(digests - {""})
    return digest_of(*present) if len(present) > 1 else "".join(present)
