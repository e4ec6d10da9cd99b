"""Libraries that copy the whole environment, and then look in the copy for the variables that the user named."""

from types import ModuleType
from typing import Any

from barca_core.tracking.libraries.wrapping import wrap
from barca_core.tracking.recorder import Recorder


def patch(module: ModuleType, recorder: Recorder) -> None:
    def read_field(args: tuple[Any, ...], _options: dict[str, Any]) -> None:
        from barca_core.tracking.patterns import escape

        caller = recorder.stack.caller()
        if caller and len(args) == 3 and hasattr(args[0], "_extract_field_info"):
            source, field, field_name = args
            for _, variable, _ in source._extract_field_info(field, field_name):
                recorder.read_variable(escape(variable.upper()), "env-like")
                if source.env_nested_delimiter:
                    recorder.read_variable(escape(variable.upper() + source.env_nested_delimiter) + "*", "env-like")

    def read_reference(args: tuple[Any, ...], _options: dict[str, Any]) -> None:
        if recorder.stack.caller():
            recorder.read_variable(args[0].name)

    if module.__name__ == "pydantic_settings":
        wrap(recorder, module.EnvSettingsSource, "get_field_value", read_field)
    else:
        wrap(recorder, module.Variable, "resolve", read_reference)
