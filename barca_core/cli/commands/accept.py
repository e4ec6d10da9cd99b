from collections.abc import Iterator
from typing import Any

from barca_core.cli.commands.versions import PARTITION
from barca_core.model.commands import AS_OF, Command, Grid, Option, Reply
from barca_core.model.errors import UsageError
from barca_core.service.accepting import accept
from barca_core.service.call import Call, print_warnings
from barca_core.service.units import counted


def _accept(call: Call) -> Reply:
    targets, files = call.targets_and_files()
    if not targets:
        raise UsageError("`barca accept` needs the name of an asset.", "`barca status` shows which are stale.")
    given = {name: call.options[name] for name in ("partition", "dry_run")}
    if server := call.server(files):
        report = server.post("accept", targets=targets, as_of=call.as_of, triggered_by="client", **given)
    else:
        with call.session(files) as session:
            report = accept(session, targets, **given)
    print_warnings(report)
    return Reply(report, lambda: lines(report))


def lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    rows = [
        (each["id"], each["accepted"], each["left_stale"], each["detail"] or "up to date") for each in report["nodes"]
    ]
    yield Grid(("NODE", "ACCEPTED", "STILL STALE", "CHANGE"), rows)
    yield f"\n{'Would accept' if report['dry_run'] else 'Accepted'} {counted(report['accepted'], 'result')}."


COMMAND = Command(
    "Keep stale results as they are, since what changed doesn't matter.",
    _accept,
    "ASSET[,ASSET] [FILES]...",
    (PARTITION, Option("--dry-run", "Say what would be accepted, and change nothing."), AS_OF),
    examples=("barca accept total", "barca accept total+ --dry-run  # it, and all below it"),
    listing="nodes",
    uses_server=True,
)
