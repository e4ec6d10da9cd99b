from collections.abc import Callable, Iterable, Iterator
from typing import Any

from barca_core.model.commands import Command, Option, Reply
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.service import remote
from barca_core.service.call import Call, print_warnings
from barca_core.service.units import counted, moment_of


def _status_lines(report: dict[str, Any]) -> Iterator[str]:
    modes = [name.replace("_", "-") for name in ("read_only", "signed") if report[name]]
    yield ", ".join([report["uri"], f"environment {report['env']}", *modes])
    yield report["error"] or "It answers."
    pending = report["pending"]
    yield (
        f"Pending: {pending['results']:,} results ({pending['size_bytes']:,} bytes), "
        f"{pending['pins_and_observations']:,} pins and observations, {pending['runs']:,} runs."
    )


def _gc_lines(report: dict[str, Any]) -> Iterator[str]:
    removed = report["removed"]
    yield (
        f"{'Would remove' if report['dry_run'] else 'Removed'} {counted(removed['results'], 'result')}, "
        f"{counted(removed['artifacts'], 'artifact')} and {counted(removed['packs'], 'pack')}."
    )


_LINES: dict[str, Callable[[dict[str, Any]], Iterable[str]]] = {
    "status": _status_lines,
    "push": lambda sent: [f"Sent {counted(sent['results'], 'result')} and {counted(sent['runs'], 'run')}."],
    "restore": lambda restored: [f"Added {restored['runs']:,} runs to the history."],
    "gc": _gc_lines,
}


def _remote(call: Call) -> Reply:
    action, age, dry_run = " ".join(call.words) or "status", call.options["older_than"], call.options["dry_run"]
    if action not in _LINES:
        remedy = did_you_mean(action, _LINES, f"Give one of: {', '.join(_LINES)}.")
        raise UsageError(f"`barca remote` has no action '{action}'.", remedy)
    if action == "gc" and age is None:
        raise UsageError("`barca remote gc` needs an age.", "Run, for example: barca remote gc --older-than 90d")
    if action != "gc" and (age is not None or dry_run):
        raise UsageError("--older-than and --dry-run are for `barca remote gc`.", "Leave them out.")
    with call.session() as session:
        if action == "gc":
            report = remote.collect(session, moment_of(age, "--older-than"), dry_run=dry_run)
        else:
            report = {"status": remote.remote_status, "push": remote.push, "restore": remote.restore}[action](session)
    print_warnings(report)
    return Reply(report, lambda: _LINES[action](report))


COMMAND = Command(
    "Check the remote, upload what it lacks, restore the history from it, or remove what is old.",
    _remote,
    "[status|push|restore|gc]",
    (
        Option("--older-than", "For gc: keep what was uploaded within this time, such as 90d.", "AGE"),
        Option("--dry-run", "For gc: say what would be removed, and remove nothing."),
    ),
    examples=(
        "barca remote",
        "barca remote push",
        "barca remote restore  # after .barca/ was lost",
        "barca remote gc --older-than 90d",
    ),
)
