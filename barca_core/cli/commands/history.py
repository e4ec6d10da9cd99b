"""`barca history`."""

from collections.abc import Iterator
from typing import Any

from barca_core.cli.showing import age, duration, first_line, limit_options, rest_of, short_names
from barca_core.model.commands import Command, Grid, Option, Reply
from barca_core.model.errors import UsageError
from barca_core.model.params import shown
from barca_core.service.call import Call
from barca_core.service.history import STATUSES, TRIGGERS, history, run_detail

_RUNS_IN_A_TABLE = 10
_STEPS_IN_A_TABLE = 100
_FILTERS = (
    Option("--status", f"Only runs that are: {', '.join(STATUSES)}.", "A,B", "list", STATUSES),
    Option("--target", "Only runs that asked for this node.", "NAME"),
    Option("--since", "Only runs that started since then, such as 24h or 2027-01-31.", "WHEN"),
    Option("--triggered-by", f"Only runs started by: {', '.join(TRIGGERS)}.", "A,B", "list", TRIGGERS),
)


def _history(call: Call) -> Reply:
    options = call.options
    if len(call.words) > 1 or (call.words and any(options[option.name] for option in _FILTERS)):
        raise UsageError("`barca history` takes one run's id, or filters for the list of runs.", "Drop the others.")
    filters = {option.name: options[option.name] for option in _FILTERS}
    limit, server = call.limit(_STEPS_IN_A_TABLE if call.words else _RUNS_IN_A_TABLE), call.server()
    with call.session() as session:
        if call.words:
            run_id = call.words[0]
            report = server.ask("history", run_id, limit=limit) if server else run_detail(session, run_id, limit)
        elif server:
            report = server.ask("runs", limit=limit, all=limit is None, **filters)
        else:
            report = history(
                session,
                limit,
                statuses=options["status"],
                target=options["target"],
                since=options["since"],
                triggers=options["triggered_by"],
            )
    return Reply(report, lambda: _run_lines(report) if "run" in report else _lines(report))


def _lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    rows = [
        (
            run["run_id"],
            age(run["started_at"]),
            _asked(run),
            run["status"],
            duration(run["elapsed_seconds"]),
            f"{run['steps_executed']:,}",
            f"{run['steps_cached']:,}",
        )
        for run in report["runs"]
    ]
    yield Grid(("RUN", "STARTED", "COMMAND", "STATUS", "TOOK", "RAN", "CACHED"), rows) if rows else "No runs."
    yield from rest_of(report, "runs")


def _asked(run: dict[str, Any]) -> str:
    trigger = "" if run["triggered_by"] == "manual" else f"({run['triggered_by']})"
    # An older server gives none.
    values = (f"--set {name}={shown(value)}" for name, value in run.get("params", {}).items())
    return " ".join(filter(None, (run["command"], run["target"], *values, trigger)))


def _run_lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    run = report["run"]
    yield f"Run {run['run_id']} | {_asked(run)} | {run['status']}"
    took = f", took {duration(run['elapsed_seconds'])}" if run["elapsed_seconds"] else ""
    yield f"Started {run['started_at']} UTC{took}: {run['steps_executed']:,} ran, {run['steps_cached']:,} cached"
    if steps := report["steps"]:
        names = short_names(step["node_id"] for step in steps)
        rows = [
            (
                names[step["node_id"]],
                step["status"],
                duration(step["elapsed_seconds"]),
                step["attempts"],
                first_line(step["error"]),
            )
            for step in steps
        ]
        yield ""
        yield Grid(("STEP", "STATUS", "TOOK", "TRIES", "ERROR"), rows)
        yield from rest_of(report, "steps")
    for node in report.get("unfinished", ()):
        verb = "Running" if run["status"] == "running" else "Stopped"
        yield f"{verb}: {node['node_id']}, with {node['steps_executed']:,} of {node['steps']:,} steps done"
    if run["failed_node"] and any(step["error"] is not None for step in steps):
        yield f"\nFor the tracebacks: barca logs {run['run_id']}"
    elif run["error"]:
        yield f"\n{run['error']}"


COMMAND = Command(
    "List past runs, newest first, or show the steps of one.",
    _history,
    "[RUN_ID]",
    (*_FILTERS, *limit_options("runs", _RUNS_IN_A_TABLE)),
    examples=(
        "barca history",
        "barca history --status failed --since 24h",
        "barca history 927a  # one run, by the start of its id",
    ),
    listing="runs steps",
    uses_server=True,
)
