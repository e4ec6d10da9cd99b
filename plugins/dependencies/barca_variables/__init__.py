"""What a step takes from its surroundings: variables, parameters, the time zone and services."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_dependencies() -> list[Provider]:
    return [
        Provider("env", "barca_variables.kinds:VariableKind", priority=0),
        Provider("env-like", "barca_variables.kinds:VariablePatternKind", priority=0),
        Provider("param", "barca_variables.params:ParamKind", priority=0),
        Provider("defaulted-param", "barca_variables.params:ParamKind", priority=0),
        Provider("zone", "barca_variables.zone:TimeZoneKind", priority=0),
        Provider("service", "barca_variables.services:ServiceKind", priority=0),
        Provider("external", "barca_variables.services:ExternalKind", priority=0),
    ]
