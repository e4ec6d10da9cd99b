"""pydantic-settings copies the whole environment, and then looks in the copy for each field's variables."""

from types import ModuleType

from barca_core.plugin.globs import escape
from barca_core.plugin.tracking import LibraryCall, LibraryTracking, Tracking


def _patch(module: ModuleType, tracking: Tracking) -> None:
    def read_field(call: LibraryCall) -> None:
        source, field, field_name = call.args[0], call.argument(1, "field"), call.argument(2, "field_name")
        # Nothing public gives the names that a field's prefix and aliases come to.
        for _, variable, _ in source._extract_field_info(field, field_name):
            tracking.read_variables(escape(variable.upper()))
            if source.env_nested_delimiter:
                tracking.read_variables(escape(variable.upper() + source.env_nested_delimiter) + "*")

    tracking.wrap(module.EnvSettingsSource, "get_field_value", read_field)


TRACKING = LibraryTracking({"pydantic_settings": _patch})
