"""`barca logs`."""

import json
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from barca_core.cli.progress import Footer
from barca_core.model.commands import Command, Option, Reply
from barca_core.model.errors import UsageError
from barca_core.model.escaping import StepOutput, escaped, one_line
from barca_core.service.call import Call
from barca_core.service.history import LogPage, follow_logs, history


def _logs(call: Call) -> Reply:
    options = call.options
    if len(call.words) > 1:
        raise UsageError("`barca logs` takes one run's id.", "To pick a step, add --step NAME.")
    server = call.server()
    with call.session() as session:
        run_id = call.words[0] if call.words else None
        newest = [] if call.words else (server.ask("runs", limit=1) if server else history(session, 1))["runs"]
        for run in newest:
            run_id, asked = run["run_id"], f"{run['command']} {run['target'] or ''}".strip()
            print(f"[barca] run {run_id}: {one_line(asked)}, {run['status']}", file=sys.stderr)
        follow = server.follow_logs if server else partial(follow_logs, session)
        pages = iter(()) if run_id is None else follow(run_id, options["step"], options["stream"])
        if options["follow"]:
            _follow(call, pages)
            return Reply(None)
        page = next(pages, LogPage([], [], 0))
    entries = page.lines + page.unfinished
    return Reply(entries, lambda: _lines(entries, call))


def _follow(call: Call, pages: Iterable[LogPage]) -> None:
    """JSON is one object on each line here, since a list would be of no use until the run had ended."""
    footer, fields = Footer(sys.stdout), call.options["fields"]

    def write(entries: list[dict[str, Any]]) -> None:
        if fields:
            entries = [{field: entry[field] for field in fields if field in entry} for entry in entries]
        if entries:
            lines = map(json.dumps, entries) if call.json else map(escaped, _lines(entries, call))
            footer.write("\n".join(lines) + "\n")

    unfinished: list[dict[str, Any]] = []
    try:
        for page in pages:
            unfinished = page.unfinished
            footer.show([] if call.json else list(_lines(unfinished, call)))
            write(page.lines)
    finally:
        footer.show([])
    # Those of a run that was killed.
    write(unfinished)


def _lines(entries: list[dict[str, Any]], call: Call) -> Iterator[str]:
    for entry in entries:
        prefix = f"{entry['ts']} [{one_line(entry['node_id'])}] " if call.options["timestamps"] else ""
        yield StepOutput(prefix + entry["line"])


COMMAND = Command(
    "Print what a run's steps printed, and their tracebacks.",
    _logs,
    "[RUN_ID]",
    (
        Option("--step", "Only this node, or one key of it, as in 'sales[region=emea]'.", "NAME"),
        Option("--stream", "Only this stream.", "stdout|stderr", choices=("stdout", "stderr")),
        Option("--follow -f", "Keep printing until the run ends. JSON is then one object a line."),
        Option("--timestamps", "Start each line with its time and its step."),
    ),
    examples=(
        "barca logs  # the newest run",
        "barca logs 927a --step total --stream stderr",
        "barca logs -f  # from another terminal, during a run",
    ),
    listing=".",
    uses_server=True,
)
