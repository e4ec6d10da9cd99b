from collections.abc import Iterator
from typing import Any

from barca_core.cache.reasons import listed
from barca_core.model.commands import Command, Option, Reply
from barca_core.project import setting_types
from barca_core.project.settings import checked
from barca_core.service.call import Call
from barca_core.service.gc import collect
from barca_core.service.units import counted, size_text


def _gc(call: Call) -> Reply:
    with call.session() as session:
        if (given := call.options["max_size"]) is not None:
            session.configure(max_size=checked(setting_types.size, given, "--max-size"))
        report = collect(session, dry_run=call.options["dry_run"])
    return Reply(report, lambda: _lines(report))


def _lines(report: dict[str, Any]) -> Iterator[str]:
    files, limit = report["evicted_files"], report["limit_bytes"]
    verb = "Would remove" if report["dry_run"] else "Removed"
    yield f"{verb} {counted(files, 'file')} ({size_text(report['evicted_bytes'])})."
    if nodes := report["evicted_nodes"]:
        yield f"That includes current results of {listed(nodes)}."
    allowed = "no limit" if limit is None else f"a limit of {size_text(limit)}"
    yield f"That leaves {size_text(report['after_bytes'])}, with {allowed}."
    if limit is not None and report["after_bytes"] > limit:
        yield "What is left is pinned, tagged, a sensor's last observation, or needed by a running command."


COMMAND = Command(
    "Bring the cache under its size limit, and remove what killed commands left behind.",
    _gc,
    options=(
        Option("--max-size", "The limit, such as 20GB, 10% or 0. Default: [cache] max_size.", "SIZE"),
        Option("--dry-run", "Say what would be removed, and remove nothing."),
    ),
    examples=("barca gc", "barca gc --max-size 20GB --dry-run", "barca gc --max-size 0  # all but pinned results"),
)
