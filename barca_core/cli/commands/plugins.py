from typing import Any

from barca_core.model.commands import Command, Grid, Reply
from barca_core.service.call import Call


def _list_plugins(call: Call) -> Reply:
    registry = call.host.registry
    plugins: list[dict[str, Any]] = []
    for point in call.host.installed:
        origin = point.name, point.distribution
        error = next((fault.error for fault in registry.faults if (fault.plugin, fault.distribution) == origin), None)
        entries = [entry for entry in registry.entries if (entry.plugin, entry.distribution) == origin]
        plugins.append(
            {
                "name": point.name,
                "distribution": point.distribution,
                "module": point.target,
                "status": "disabled" if point.name in call.host.disabled else "failed" if error else "loaded",
                "error": error or registry.clash(point.name),
                "provides": [{"kind": entry.kind, "name": entry.provider.name} for entry in entries],
            }
        )
    rows = [(each["name"], each["status"], each["distribution"], each["error"] or _provided(each)) for each in plugins]
    return Reply({"plugins": plugins}, lambda: [Grid(("PLUGIN", "STATUS", "FROM", "PROVIDES"), rows)])


def _provided(plugin: dict[str, Any]) -> str:
    by_kind: dict[str, list[str]] = {}
    for provided in plugin["provides"]:
        by_kind.setdefault(provided["kind"], []).append(provided["name"])
    return "; ".join(f"{kind} {', '.join(names)}" for kind, names in by_kind.items())


COMMAND = Command(
    "List the installed plugins, where each comes from, and what it provides.",
    _list_plugins,
    examples=("barca plugins", "barca plugins --fields name,status"),
    listing="plugins",
    uses_env=False,
)
