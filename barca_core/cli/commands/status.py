from collections.abc import Iterator
from typing import Any

from barca_core.model.commands import Command, Grid, Option, Reply
from barca_core.service.call import Call
from barca_core.service.status import STATES, status


def _status(call: Call) -> Reply:
    targets, files = call.targets_and_files()
    with call.session(files) as session:
        report = status(session, targets, call.options["state"], call.options["problems"], call.options["sample"])
    return Reply(report, lambda: _lines(report))


def _lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    rows = [(node["name"], node["cache"]["state"], node["cache"]["detail"]) for node in report["nodes"]]
    yield Grid(("NODE", "STATE", "WHY"), rows)


COMMAND = Command(
    "Show whether each node is cached or stale and why, its last run, and the shape of its result.",
    _status,
    "[TARGET[,TARGET]] [FILES]...",
    (
        Option("--state", "Only nodes in these states.", "A,B", "list", STATES),
        Option("--problems", "Only nodes that are stale, partial, failed or have never run."),
        Option("--sample", "Add the first rows of each result.", "N", "count"),
    ),
    examples=("barca status", "barca status total --sample 3", "barca status --problems"),
    listing="nodes",
)
