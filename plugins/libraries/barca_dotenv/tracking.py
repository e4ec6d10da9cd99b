"""python-dotenv copies the whole environment, and then looks in the copy for each `${NAME}` of a file."""

from types import ModuleType

from barca_core.plugin.tracking import LibraryTracking, Tracking


def _patch(module: ModuleType, tracking: Tracking) -> None:
    tracking.wrap(module.Variable, "resolve", lambda call: tracking.read_variable(call.args[0].name))


TRACKING = LibraryTracking({"dotenv.variables": _patch})
