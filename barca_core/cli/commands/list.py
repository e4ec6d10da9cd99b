from collections.abc import Iterator
from typing import Any

from barca_core.cli.showing import limit_options, only_files, rest_of, short_names
from barca_core.model.commands import Command, Grid, Option, Reply
from barca_core.service.call import Call, print_warnings
from barca_core.service.listing import list_groups, list_nodes, sound_ids

_IN_A_TABLE = 100
_INPUTS_NAMED = 12


def _list(call: Call) -> Reply:
    files, groups, limit = only_files(call), call.options["groups"], call.limit(_IN_A_TABLE)
    if server := call.server(files):
        report = server.ask("list", groups=groups, limit=limit)
    else:
        with call.session(files) as session:
            # A server lists what is left of a file with a mistake. A command refuses it, as `get` would.
            sound_ids(session)
            report = list_groups(session) if groups else list_nodes(session, limit)
    print_warnings(report)
    return Reply(report, lambda: _group_lines(report) if "groups" in report else _lines(report))


def _lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    nodes = report["nodes"]
    if not nodes:
        yield "No assets, sensors or tasks were found. `barca docs discovery` says where barca looks."
        return
    names = short_names(node["id"] for node in nodes)
    rows = [(node["id"], _kind(node), node["freshness"], _inputs(node, names)) for node in nodes]
    yield Grid(("NODE", "KIND", "FRESHNESS", "INPUTS"), rows)
    if scheduled := [(node["id"], node["schedule"], node["next_fire"]) for node in nodes if "schedule" in node]:
        yield ""
        yield Grid(("SCHEDULED", "CRON", "NEXT FIRE (LOCAL)"), scheduled)
    yield from rest_of(report, "nodes")


def _kind(node: dict[str, Any]) -> str:
    return f"{node['kind']}[{','.join(node['dimensions'])}]" if "dimensions" in node else str(node["kind"])


def _inputs(node: dict[str, Any], names: dict[str, str]) -> str:
    shown = [names.get(above, above) for above in node["inputs"][:_INPUTS_NAMED]]
    more = [f"{len(node['inputs']) - len(shown):,} more"] * (len(node["inputs"]) > len(shown))
    return ", ".join([*shown, *more, *(f"${name}" for name in node["env"])])


def _group_lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    groups = report["groups"]
    names = short_names(member for group in groups for member in (*group["members"], group["output"]))
    names |= {group["id"]: group["name"] for group in groups}
    rows = [
        (group["name"], names[group["output"]], ", ".join(map(names.__getitem__, group["members"]))) for group in groups
    ]
    yield Grid(("GROUP", "OUTPUT", "MEMBERS"), rows) if rows else "No group(...) is declared."


COMMAND = Command(
    "List the assets, sensors and tasks, with their inputs and schedules.",
    _list,
    "[FILES]...",
    (Option("--groups", "List the groups instead."), *limit_options("nodes", _IN_A_TABLE)),
    examples=("barca list", "barca list pipelines/  # only these files", "barca list --fields id,inputs"),
    listing="nodes groups",
    uses_server=True,
)
