"""The built-in commands. They are registered as any plugin's are."""

from barca_core.host.hooks import hookimpl
from barca_core.model.providers import Provider

_NAMES = (
    "get",
    "run",
    "list",
    "status",
    "why",
    "params",
    "graph",
    "plan",
    "history",
    "stats",
    "logs",
    "versions",
    "tag",
    "accept",
    "doctor",
    "docs",
    "gc",
    "remote",
    "plugins",
    "version",
)


@hookimpl
def barca_commands() -> list[Provider]:
    return [Provider(name, f"{__name__}.{name}:COMMAND", priority=0) for name in _NAMES]
