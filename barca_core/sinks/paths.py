"""Where a sink puts each key. No two keys share a name, and no key's text leads out of its folder."""

import os
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence

from barca_core.model.digests import digest_of

# A key as the text of each dimension.
KeyTexts = tuple[str, ...]

# A dataset's is empty, so that readers of the whole folder pass over it. That of an `output_dir()` lists its files.
MARKER = "_barca_sink.json"
NULL = "__HIVE_DEFAULT_PARTITION__"
# File systems allow 255 bytes.
_LONGEST = 200


def file_name(name: str, dimensions: Sequence[str], key: KeyTexts, shared: Container[str]) -> str:
    """`out.json` for no key, and `out_region_emea.json` for one. `shared` is from `shared_suffixes`."""
    if not key:
        return name
    suffix = _plain_suffix(dimensions, key)
    stem, extension = os.path.splitext(name)
    return _shortened(stem + (_exact_suffix(dimensions, key) if suffix in shared else suffix)) + extension


def shared_suffixes(dimensions: Sequence[str], keys: Iterable[KeyTexts]) -> list[str]:
    """The endings that would give several of a node's keys one file, as "a b" and "a_b" would."""
    return [suffix for suffix, count in Counter(_plain_suffix(dimensions, key) for key in keys).items() if count > 1]


def _plain_suffix(dimensions: Sequence[str], key: KeyTexts) -> str:
    """As the Rust barca spells it, since other programs already look for those files."""
    suffix = "".join(f"_{dimension}_{text}" for dimension, text in sorted(zip(dimensions, key, strict=True)))
    return re.sub(r"[^\w.-]", "_", suffix.replace("/", "__").replace(":", "--").replace("]", ""))


def _exact_suffix(dimensions: Sequence[str], key: KeyTexts) -> str:
    """Either the plain one, or one with a %, which no plain one has."""
    parts = []
    for dimension, text in sorted(zip(dimensions, key, strict=True)):
        # Otherwise the text could be taken for the start of the next dimension.
        ambiguous = len(key) > 1 and any(f"_{other}_" in f"_{text}_" for other in dimensions)
        parts.append(f"_{dimension}_" + _escaped(text, r"[\W_]" if ambiguous else r"[^\w.-]"))
    return "".join(parts)


def is_url(path: str) -> bool:
    return "://" in path.removeprefix("file://")


def local_path(root: str, path: str) -> str:
    return os.path.join(root, os.path.expanduser(path.removeprefix("file://")))


def without_password(path: str) -> str:
    scheme, found, rest = path.partition("://")
    login, at, host = rest.partition("/")[0].rpartition("@")
    return f"{scheme}://{login.partition(':')[0]}@{host}{rest[len(login + at + host) :]}" if found and at else path


def folder_name(columns: Sequence[str], texts: Sequence[str | None]) -> str:
    """`region=emea/year=2024/`, as Hive spells it."""
    return "".join(_shortened(f"{_hive(name)}={_hive(text)}") + "/" for name, text in zip(columns, texts, strict=True))


def key_folder(name: str, depth: int) -> str:
    """The folder of the key that a dataset's file belongs to."""
    return "".join(f"{part}/" for part in name.split("/")[:-1][:depth])


def is_key_folder(folder: str, dimensions: Sequence[str]) -> bool:
    return [part.partition("=")[0] for part in folder.split("/")[:-1]] == list(map(_hive, dimensions))


def is_mark(name: str) -> bool:
    return name.rpartition("/")[2] == MARKER


def is_part(name: str) -> bool:
    return re.fullmatch(r"([^/=]+=[^/]*/)*part-\d+\.\w+", name) is not None


def _hive(text: str | None) -> str:
    if text is None:
        return NULL
    return _escaped(text, "_" if text == NULL else r"[^A-Za-z0-9_.-]")


def _escaped(text: str, unsafe: str) -> str:
    return re.sub(unsafe, lambda m: "".join(f"%{byte:02X}" for byte in m[0].encode("utf-8", "surrogatepass")), text)


def _shortened(name: str) -> str:
    if len(data := name.encode()) <= _LONGEST:
        return name
    start = re.sub(r"%.?$", "", data[: _LONGEST - 40].decode(errors="ignore"))
    return f"{start}~{digest_of(name)}"
