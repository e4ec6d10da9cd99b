"""Environment variables as dependencies of a step."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_dependencies() -> list[Provider]:
    return [
        Provider("env", "barca_variables.kinds:VariableKind", priority=0),
        Provider("env-like", "barca_variables.kinds:VariablePatternKind", priority=0),
        Provider("zone", "barca_variables.zone:TimeZoneKind", priority=0),
    ]
