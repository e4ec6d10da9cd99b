import json
from collections.abc import Iterator
from typing import Any

from barca_core.cache.reasons import listed
from barca_core.cli.showing import age, first_line, limit_options, rest_of, short_names
from barca_core.model.commands import AS_OF, SET, Command, Grid, Option, Reply
from barca_core.model.errors import StepFailed
from barca_core.model.kinds import TRAITS
from barca_core.service.call import Call, print_warnings
from barca_core.service.status import STATES, status
from barca_core.service.units import counted

_IN_A_TABLE = 100


def _status(call: Call) -> Reply:
    targets, files = call.targets_and_files()
    asked = {name: call.options[name] for name in ("state", "problems", "sample")}
    asked["problems"] = asked["problems"] or call.options["check"]
    limit = call.limit(_IN_A_TABLE)
    if server := call.server(files):
        report = server.ask("status", target=targets, limit=limit, as_of=call.as_of, set=call.options["set"], **asked)
    else:
        with call.session(files) as session:
            report = status(session, targets, asked["state"], asked["problems"], asked["sample"], limit)
    print_warnings(report)
    found = report["total"] if call.options["check"] else 0
    error = StepFailed(f"{counted(found, 'node')} {'has' if found == 1 else 'have'} a problem.") if found else None
    return Reply(report, lambda: lines(report), error)


def lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    nodes = report["nodes"]
    names = short_names(node["id"] for node in nodes)
    if nodes:
        rows = [(names[node["id"]], _state(node), _last_run(node), _result(node), _why(node)) for node in nodes]
        yield Grid(("NODE", "STATE", "LAST RUN", "RESULT", "WHY"), rows)
        for node in nodes:
            if "sample" in (node["shape"] or ()):
                yield f"\n{names[node['id']]}:"
                yield _sample(node["shape"]["sample"])
        yield from rest_of(report, "nodes")
        yield ""
    counts = [f"{number:,} {state.replace('_', ' ')}" for state, number in report["summary"].items() if number]
    yield ", ".join(counts) or "No assets, sensors or tasks were found."
    if stale := next((node for node in nodes if node["cache"]["reason"] == "changed"), None):
        yield f"To see what changed: barca why {names[stale['id']]}"


def _state(node: dict[str, Any]) -> str:
    cache = node["cache"]
    if not TRAITS[node["kind"]].cached:
        return str(node["kind"])
    return "pinned" if cache["reason"] == "pinned" else str(cache["state"])


def _last_run(node: dict[str, Any]) -> str:
    return age((node["last_materialization"] or {}).get("created_at"))


def _result(node: dict[str, Any]) -> str:
    shape, keys = node["shape"], node.get("partitions")
    if keys:
        failed = f", {keys['failed']:,} failed" if keys.get("failed") else ""
        whole = not keys["missing"] or not TRAITS[node["kind"]].cached
        return (counted(keys["total"], "key") if whole else f"{keys['cached']:,}/{keys['total']:,} keys") + failed
    if not shape:
        return ""
    if shape.get("rows") is None:
        return str(shape["type"]).rpartition(".")[2]
    if shape["type"] == "files":
        return counted(shape["rows"], "file")
    size = f"{shape['rows']:,}x{len(shape['columns'])}" if "columns" in shape else f"of {shape['rows']:,}"
    return f"{shape['type']} {size}"


def _why(node: dict[str, Any]) -> str:
    cache, last = node["cache"], node["last_materialization"] or {}
    said = []
    if cache["state"] in ("stale", "partial", "unknown") or cache.get("behind"):
        said.append(first_line(cache["detail"]).removeprefix("pinned, and "))
    if last.get("status") == "failed" and not (said and cache["reason"] == "failed"):
        when = " before its code changed" if last.get("code_changed") else ""
        said.append(f"failed{when}: {first_line(last['error'])}")
    for state in ("missing", "failed", "behind"):
        if ranges := node.get("partitions", {}).get(f"{state}_ranges"):
            said.append(f"{state}: {listed(ranges)}")
    if node.get("services"):
        said.append(f"talks to {', '.join(node['services'])}")
    return "; ".join(said)


def _sample(value: Any) -> str | Grid:
    if not (value and isinstance(value, list) and all(row and isinstance(row, dict) for row in value)):
        return json.dumps(value, ensure_ascii=False)
    columns = list(dict.fromkeys(column for row in value for column in row))
    return Grid(columns, [[row.get(column) for column in columns] for row in value])


COMMAND = Command(
    "Show whether each node is cached or stale and why, its last run, and the shape of its result.",
    _status,
    "[TARGET[,TARGET]] [FILES]...",
    (
        Option("--state", f"Only nodes in these states: {', '.join(STATES)}.", "A,B", "list", STATES),
        Option("--problems", "Only assets that are not cached, pins that are behind, and failures."),
        Option("--check", "As --problems, and exit 1 if there are any."),
        Option("--sample", "Add the first rows of each result.", "N", "limit"),
        AS_OF,
        SET,
        *limit_options("nodes", _IN_A_TABLE),
    ),
    examples=(
        "barca status",
        "barca status total --sample 3  # total and all that it needs",
        "barca status --problems",
    ),
    listing="nodes",
    uses_server=True,
)
