"""Finds the `barca` entry points. importlib.metadata would take longer to import than a cached `get` takes to run."""

import os
import sys

from barca_core.model.tuples import NamedTuple


class EntryPoint(NamedTuple):
    """An installed plugin, as its distribution declares it."""

    name: str
    # "module" or "module:attribute".
    target: str
    distribution: str


def entry_points() -> list[EntryPoint]:
    found: dict[str, list[EntryPoint]] = {}
    for folder in sys.path:
        for info in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
            if info.endswith((".dist-info", ".egg-info")):
                name, _, version = info.rpartition(".")[0].partition("-")
                distribution = f"{name.replace('_', '-')} {version}".strip()
                # As with imports, the first copy of a distribution on the path hides the others.
                found.setdefault(name.lower(), _declared(f"{folder}/{info}/entry_points.txt", distribution))
    return [point for points in found.values() for point in points]


def _declared(path: str, distribution: str) -> list[EntryPoint]:
    try:
        with open(path, "rb", buffering=0) as file:
            text = file.read().decode(errors="replace")
    except OSError:
        return []
    points = []
    for line in text.partition("[barca]")[2].splitlines():
        if line.startswith("["):
            break
        name, equals, target = line.partition("=")
        if equals and not name.lstrip().startswith("#"):
            points.append(EntryPoint(name.strip(), target.partition("[")[0].strip(), distribution))
    return points
