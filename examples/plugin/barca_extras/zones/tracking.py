"""Names each zone that a step asks for. `ZoneInfo` keeps zones in memory, so only the first use opens a file."""

from types import ModuleType

from barca_core.plugin.tracking import LibraryCall, LibraryTracking, Tracking


def _patch(zoneinfo: ModuleType, tracking: Tracking) -> None:
    def use_zone(call: LibraryCall) -> None:
        # The first argument is the class.
        tracking.depend("zone-rules", call.argument(1, "key"))

    tracking.wrap(zoneinfo.ZoneInfo, "__new__ no_cache", use_zone)


TRACKING = LibraryTracking({"zoneinfo": _patch})
