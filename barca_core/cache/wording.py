"""Touches, and what has happened to them, in the user's terms."""

from barca_core.model.results import Access
from barca_core.tracking.states import MISSING, PATTERNS, UNSTABLE, VARIABLES

_DEEDS = {
    "file": "read {}",
    "database": "read the database {}",
    "exists": "found {}",
    "size": "read the size of {}",
    "mtime": "read the modification time of {}",
    "link": "followed the link {}",
    "wrote": "wrote {}",
    "changed": "changed {} in place",
}


def change_of(access: Access, accepted: str, now: str) -> str:
    kind, name, _ = access
    if kind in VARIABLES:
        return f"{name} changed"
    if kind in PATTERNS:
        return f"{_pattern_words(name)} changed"
    if accepted == UNSTABLE:
        return f"{name} changed while the step was running"
    if now == MISSING:
        return f"{name} is gone"
    return f"{name} appeared" if MISSING in accepted.split("@") and kind != "link" else f"{name} changed"


def _pattern_words(name: str) -> str:
    return "the files in the project's folder" if name == "*" else f"the files that match {name}"


def describe(access: Access) -> str:
    """What the step did, such as "read data/orders.csv"."""
    kind, name, state = access
    if kind in VARIABLES:
        return f"read the variable {name}" + (", which was not set" if state == MISSING else "")
    if kind in PATTERNS:
        return f"listed {_pattern_words(name)}"
    if state == MISSING and kind != "link":
        return f"looked for {name}, which was missing"
    return _DEEDS[kind].format(name)
