"""Jinja serves a template from its own memory, after an earlier step has made it read the file."""

from types import ModuleType

from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking


def _patch(module: ModuleType, tracking: Tracking) -> None:
    def load(call: LibraryCall) -> Afterwards:
        def read() -> None:
            if call.result and call.result.filename != "<template>":
                tracking.read(call.result.filename)

        return read

    tracking.wrap(module.Environment, "get_template select_template", load)


TRACKING = LibraryTracking({"jinja2.environment": _patch})
