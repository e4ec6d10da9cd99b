"""The local time zone as a dependency of a step."""

from collections.abc import Sequence

from barca_core.plugin.dependencies import MISSING, DependencyKind
from barca_core.plugin.unmocked import os

_SYSTEM_ZONE = "/etc/localtime"


class TimeZoneKind(DependencyKind):
    """The zone that `TZ` or else the system names. Its state is that name, which is the same on every machine."""

    def states(self, names: Sequence[str]) -> list[str]:
        zone = self.context.environ.get("TZ", _SYSTEM_ZONE).removeprefix(":")
        if zone.startswith("/"):
            _, found, name = os.path.realpath(zone).rpartition("/zoneinfo/")
            zone = name if found else self.context.files.content(zone).digest
        return ["UTC" if zone in ("", MISSING) else zone.removeprefix("Etc/")] * len(names)

    def describe(self, name: str, state: str) -> str:
        return f"used the time zone {state}"

    def describe_change(self, name: str, before: str, now: str) -> str:
        return f"the time zone changed from {before} to {now}"
