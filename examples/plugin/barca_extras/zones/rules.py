"""The kind of dependency "zone-rules", whose names are those of time zones, such as Europe/Paris."""

import zoneinfo
from collections.abc import Sequence
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from barca_core.plugin.dependencies import MISSING, DependencyKind


class ZoneRules(DependencyKind):
    """A zone's state is the digest of its rules, wherever this machine keeps them."""

    def states(self, names: Sequence[str]) -> list[str]:
        folders = [Path(folder) for folder in zoneinfo.TZPATH]
        if (package := find_spec("tzdata")) and package.origin:
            folders.append(Path(package.origin).with_name("zoneinfo"))
        return [_state([folder / name for folder in folders]) for name in names]

    def describe(self, name: str, state: str) -> str:
        return f"used the time zone {name}"

    def describe_change(self, name: str, before: str, now: str) -> str:
        return f"the rules of the time zone {name} changed"


def _state(candidates: list[Path]) -> str:
    return next((sha256(path.read_bytes()).hexdigest() for path in candidates if path.is_file()), MISSING)
