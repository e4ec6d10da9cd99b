"""Tells a helper that remembers its answer from code that changes a shared value."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from barca_core.worker.snapshots import Snapshot

# How code asks whether it has a value yet. @ stands for the name.
_ASKS = (
    r"""(?:\bnot|\bif|\b(?:if|and|or)\b[^\n:]*\bin)\s+[\w.]*@\s*[:)\s]|@["']?\]?\s+(?:is|or)\b|attr\([^)]*["']@["']"""
    r"""|def @\(|=\s*[\w.]*@\.get\([^,\n]*\)\s+if\b|@\[.*\s+except KeyError"""
)


def is_filled(snapshot: Snapshot, sources: Iterable[bytes]) -> bool:
    """Whether the change only put something where there was nothing, in a place that the code tests."""
    names = _filled_names(snapshot)
    return any(_is_tested(name, source) for source in sources for name in names)


def _filled_names(snapshot: Snapshot) -> list[str]:
    was, now = snapshot.saved, snapshot.read()
    if isinstance(was, dict):
        keys = [key for key, value in now.items() if value is not was.get(key) and _is_nothing(was.get(key))]
        return [snapshot.name, *(key for key in keys[:3] if type(key) is str and key.isidentifier())] if keys else []
    if snapshot.container is None:
        return []
    if isinstance(snapshot.container, dict | set):
        return [snapshot.name] if now > was else []
    return [] if was else [snapshot.name]


def _is_nothing(value: Any) -> bool:
    return value is None or value is False or (type(value) in (dict, list) and not value)


@cache
def _is_tested(name: str, source: bytes) -> bool:
    if "cache" in name.lower() or "memo" in name.lower():
        return True
    text = source.decode(errors="replace")
    return bool(name) and name in text and bool(re.search(_ASKS.replace("@", rf"\b{name}\b"), text))
