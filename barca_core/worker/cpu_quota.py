"""The CPU time that cgroups allow this process, as set by `docker run --cpus` or systemd's `CPUQuota=`."""

import os
from collections.abc import Iterator
from contextlib import suppress

from barca_core.project.mounts import mounts

# By the type of the mount, the files that hold the quota and then its period.
_FILES = {"cgroup2": ("cpu.max",), "cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}


def within_quota(cores: int, proc: str = "/proc/self") -> int:
    """`cores`, or the tightest quota if that is less. Part of a core counts as one."""
    for kind, folder in _cgroups(proc):
        # No quota is a missing file, "max" or -1.
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in _FILES[kind] for word in _read(f"{folder}/{name}").split())
            if quota > 0 and period > 0:
                cores = min(cores, -(-quota // period))
    return cores


def _cgroups(proc: str) -> Iterator[tuple[str, str]]:
    """The type and the folder of this process's cgroup, and of each that it can see above that."""
    paths = {}
    with suppress(OSError, ValueError):
        for line in _read(f"{proc}/cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                paths["cgroup" if controllers else "cgroup2"] = path
    for mount in mounts(proc):
        if mount.type in paths and (mount.type == "cgroup2" or "cpu" in mount.options):
            # A container may be shown only its own cgroup, under the name that the host has for it.
            steps = os.path.relpath(paths[mount.type], mount.root).split("/")
            for depth in range(1 if steps[0] in (".", "..") else len(steps) + 1):
                yield mount.type, os.path.join(mount.point, *steps[:depth])


def _read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.read())
