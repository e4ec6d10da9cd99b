from collections.abc import Iterator
from typing import Any

from barca_core.cli.showing import warn
from barca_core.model.commands import Command, Reply
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.service import remote
from barca_core.service.call import Call


def _status_lines(report: dict[str, Any]) -> Iterator[str]:
    modes = [name.replace("_", "-") for name in ("read_only", "signed") if report[name]]
    yield ", ".join([report["uri"], f"environment {report['env']}", *modes])
    yield report["error"] or "It answers."
    pending = report["pending"]
    yield (
        f"Pending: {pending['results']:,} results ({pending['size_bytes']:,} bytes), "
        f"{pending['pins_and_observations']:,} pins and observations, {pending['runs']:,} runs."
    )


_ACTIONS = {
    "status": (remote.remote_status, _status_lines),
    "push": (remote.push, lambda sent: [f"Sent {sent['results']:,} results and {sent['runs']:,} runs."]),
    "restore": (remote.restore, lambda restored: [f"Added {restored['runs']:,} runs to the history."]),
}


def _remote(call: Call) -> Reply:
    action = " ".join(call.words) or "status"
    if action not in _ACTIONS:
        remedy = did_you_mean(action, _ACTIONS, f"Give one of: {', '.join(_ACTIONS)}.")
        raise UsageError(f"`barca remote` has no action '{action}'.", remedy)
    act, lines = _ACTIONS[action]
    with call.session() as session:
        report = act(session)
    warn(report)
    return Reply(report, lambda: lines(report))


COMMAND = Command(
    "Check the remote, upload what is pending, or restore the history from it.",
    _remote,
    "[status|push|restore]",
    examples=("barca remote", "barca remote push", "barca remote restore  # after .barca/ was lost"),
)
