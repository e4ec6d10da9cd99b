import json
from collections.abc import Iterator, Sequence
from typing import Any

from barca_core.cli.showing import age, limit_options, one_target, rest_of
from barca_core.model.commands import Command, Grid, Option, Reply
from barca_core.service.call import Call, print_warnings
from barca_core.service.versions import versions

_ROWS = 20
PARTITION = Option("--partition", "Only these keys.", "DIM=A,B", "each")


def _versions(call: Call) -> Reply:
    name, files = one_target(call)
    partition, limit = call.options["partition"], call.limit(_ROWS)
    if server := call.server(files):
        report = server.ask("versions", name, partition=partition, limit=limit)
    else:
        with call.session(files) as session:
            report = versions(session, name, partition, limit)
    print_warnings(report)
    return Reply(report, lambda: lines(report))


def lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    yield version_grid(report["versions"]) if report["total"] else f"{report['id']} has no stored result."
    yield from rest_of(report, "versions")


def version_grid(entries: Sequence[dict[str, Any]]) -> Grid:
    """Columns that no version fills are left out."""
    rows = [
        {
            "VERSION": each["run_hash"][:8] + " *" * each["current"],
            "KEY": each["key"],
            "RUN": each["run_id"],
            "MADE": age(each["created_at"]) + ", accepted" * bool(each["accepted_from"]),
            "COMMIT": each["git_commit"] and each["git_commit"][:7] + "+edits" * bool(each["git_dirty"]),
            "TAGS": ", ".join(each["tags"]),
            "PARAMS": _pairs(each["upstream_params"] | each["params"]),
            "METRICS": _pairs(each["metrics"]),
        }
        for each in entries
    ]
    headers = [name for row in rows[:1] for name in row if any(each[name] for each in rows)]
    return Grid(headers, [[row[name] or "" for name in headers] for row in rows])


def _pairs(values: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        return f"{value:.6g}" if type(value) is float else json.dumps(value, ensure_ascii=False)

    return " ".join(f"{name}={shown(value)}" for name, value in values.items())


COMMAND = Command(
    "List an asset's stored results, newest first. A * marks the current one.",
    _versions,
    "ASSET [FILES]...",
    (PARTITION, *limit_options("versions", _ROWS)),
    examples=("barca versions total", "barca versions total --fields run_id,params,metrics"),
    listing="versions",
    uses_server=True,
)
