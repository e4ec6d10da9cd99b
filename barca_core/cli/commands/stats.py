from collections.abc import Iterator
from typing import Any

from barca_core.cli.showing import age, duration, first_line, one_target
from barca_core.model.commands import Command, Grid, Reply
from barca_core.service.call import Call
from barca_core.service.history import stats
from barca_core.service.units import counted


def _stats(call: Call) -> Reply:
    target, files = one_target(call)
    if server := call.server(files):
        report = server.ask("assets", target)["stats"]
    else:
        with call.session(files) as session:
            report = stats(session, target)
    return Reply(report, lambda: _lines(report))


def _lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    yield f"{report['id']}: {counted(report['total_runs'], 'execution')}, {report['failed_runs']:,} failed"
    if report["max_elapsed_seconds"] is not None:
        figures = ("avg", "median", "p95", "max")
        yield ", ".join(f"{name} {duration(report[f'{name}_elapsed_seconds'])}" for name in figures)
    rows = [
        (
            each["run_id"],
            age(each["created_at"]),
            each["status"],
            duration(each["elapsed_seconds"]),
            ": ".join(filter(None, (each.get("partition"), first_line(each["error"])))),
        )
        for each in report["recent_runs"]
    ]
    if rows:
        yield ""
        yield Grid(("RUN", "ENDED", "STATUS", "TOOK", "DETAIL"), rows)


COMMAND = Command(
    "Show how often a node has run and how long it takes.",
    _stats,
    "TARGET [FILES]...",
    examples=("barca stats total", "barca stats total --fields status,elapsed_seconds"),
    listing="recent_runs",
    uses_server=True,
)
