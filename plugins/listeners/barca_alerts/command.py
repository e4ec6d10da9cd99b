"""`barca alerts`."""

from collections.abc import Iterator
from typing import Any

from barca_alerts.messages import compose
from barca_alerts.receivers import receivers_of
from barca_alerts.settings import read_settings
from barca_alerts.state import StateFile
from barca_core.model.commands import Command, Reply
from barca_core.model.errors import did_you_mean
from barca_core.plugin import InfraError, UsageError
from barca_core.service.call import Call


def _status(call: Call, urls: list[str]) -> Reply:
    state = StateFile(call.project).read()
    failing, unsent = sorted(state.failing), [each.alert.title for each in state.outbox]

    def lines() -> Iterator[str]:
        yield f"Receivers: {len(urls)}"
        yield f"Failing: {', '.join(failing) or 'nothing'}"
        yield from (f"Not sent yet: {title}" for title in unsent)

    return Reply({"receivers": len(urls), "failing": failing, "unsent": unsent}, lines)


def _test(call: Call, urls: list[str]) -> Reply:
    if not urls:
        raise UsageError("No alerts are set up.", "Add [alerts] urls to barca.toml. `barca docs alerts` shows how.")
    receivers = receivers_of(urls, call.project)
    entries: list[dict[str, Any]] = [
        {"name": each.name, "service": str(each.service.service_name)} for each in receivers
    ]
    alert = compose(call.project, "alerts", "test", "barca's alerts reach you. Nothing has gone wrong.")
    failure = None
    for receiver, entry in zip(receivers, entries, strict=True):
        try:
            receiver.send(alert)
            entry["sent"] = True
        except InfraError as error:
            entry["sent"], failure = False, failure or error
    lines = [f"{each['name']} ({each['service']}): {'sent' if each['sent'] else 'not sent'}" for each in entries]
    return Reply({"receivers": entries}, lambda: lines, failure)


_ACTIONS = {"status": _status, "test": _test}


def _alerts(call: Call) -> Reply:
    if (action := " ".join(call.words) or "status") not in _ACTIONS:
        remedy = did_you_mean(action, _ACTIONS, f"Give one of: {', '.join(_ACTIONS)}.")
        raise UsageError(f"`barca alerts` has no action '{action}'.", remedy)
    return _ACTIONS[action](call, read_settings(call.project.settings.plugins.get("alerts", {})).urls)


COMMAND = Command(
    "Show what alerts have reported as failing, or send a test message.",
    _alerts,
    "[status|test]",
    examples=("barca alerts", "barca alerts test  # one message to each URL"),
)
