"""joblib starts its workers through loky, which has its own copy of `multiprocessing.spawn`."""

from types import ModuleType

from barca_core.plugin.tracking import LibraryTracking, Tracking


def _patch(module: ModuleType, tracking: Tracking) -> None:
    tracking.follow_spawned(module)


TRACKING = LibraryTracking({"joblib.externals.loky.backend.spawn": _patch, "loky.backend.spawn": _patch})
