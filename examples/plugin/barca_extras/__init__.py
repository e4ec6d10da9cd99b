"""Every barca command imports this module, so it only describes the plugin and imports nothing heavy."""

from barca_core.plugin import FormatTrait, Provider, hookimpl

BARCA_API = 1


@hookimpl
def barca_serializers() -> list[Provider]:
    traits = (FormatTrait.DATA_ONLY,)
    return [Provider("npy", "barca_extras.npy:NpySerializer", claims=("numpy.ndarray",), traits=traits)]


@hookimpl
def barca_tables() -> list[Provider]:
    return [Provider("sheet", "barca_extras.sheet_type:Sheets", claims=("barca_extras.sheet.Sheet",))]


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("zones", "barca_extras.zones", claims=("zoneinfo",))]


@hookimpl
def barca_dependencies() -> list[Provider]:
    return [Provider("zone-rules", "barca_extras.zones.rules:ZoneRules")]


@hookimpl
def barca_stores() -> list[Provider]:
    return [Provider("sqlite", "barca_extras.store:SqliteStore", claims=("sqlite",))]


@hookimpl
def barca_executors() -> list[Provider]:
    return [Provider("nice", "barca_extras.nice:NiceExecutor")]


@hookimpl
def barca_parsers() -> list[Provider]:
    return [Provider("templates", "barca_extras.templates:TemplateParser", claims=(".tmpl",))]


@hookimpl
def barca_listeners() -> list[Provider]:
    return [Provider("journal", "barca_extras.journal:Journal", claims=("RUN_JOURNAL",))]


@hookimpl
def barca_commands() -> list[Provider]:
    return [Provider("stale", "barca_extras.stale:COMMAND")]
