"""The file systems that Linux has mounted for this process."""

import os
import re

from barca_core.model.tuples import NamedTuple


class Mount(NamedTuple):
    """One line of /proc/self/mountinfo."""

    # The folder of the file system that appears at `point`.
    root: str
    point: str
    type: str
    options: list[str]


def mounts(proc: str = "/proc/self") -> list[Mount]:
    """In the order in which they were mounted. None are known on other systems."""
    try:
        with open(f"{proc}/mountinfo", "rb") as file:
            lines = os.fsdecode(file.read()).split("\n")[:-1]
    except OSError:
        return []
    halves = ([half.split(" ") for half in line.split(" - ", 1)] for line in lines)
    return [Mount(_path(own[3]), _path(own[4]), system[0], system[-1].split(",")) for own, system in halves]


def mount_of(path: str) -> Mount | None:
    path = os.path.realpath(path)
    above = [mount for mount in reversed(mounts()) if os.path.commonpath([mount.point, path]) == mount.point]
    return max(above, key=lambda mount: len(mount.point), default=None)


def _path(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field) if "\\" in field else field
