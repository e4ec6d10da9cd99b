"""Decides which events are news."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from barca_alerts.messages import Alert, compose, rerun_advice
from barca_alerts.state import AlertState
from barca_core.model.kinds import TRAITS
from barca_core.plugin import Event, Project

# The target of a `get` that names none.
_EVERYTHING = "all assets"


class Cause(StrEnum):
    """Why a target is failing. It has recovered once no cause is left."""

    RUN = "run"
    # Its schedule can't fire.
    MISTAKE = "mistake"
    PAUSE = "pause"


class TargetReport(NamedTuple):
    """What an event says about one cause for one target."""

    target: str
    cause: Cause
    holds: bool
    # The body of the message, if this turns out to be news.
    paragraphs: tuple[str | None, ...]

    def changes(self, state: AlertState) -> bool:
        held = self.cause in state.failing.get(self._known_as(state), ())
        return self.holds != held

    def apply(self, state: AlertState, project: Project) -> Alert | None:
        """Note it in the state, and return the message that it calls for."""
        if not self.changes(state):
            return None
        before = state.failing.pop(self._known_as(state), [])
        after = [*before, self.cause] if self.holds else [cause for cause in before if cause != self.cause]
        if not after:
            return compose(project, self.target, "recovered", *self.paragraphs)
        state.failing[self.target] = after
        if self.holds and self.cause is Cause.PAUSE:
            return compose(project, self.target, "paused", *self.paragraphs)
        return None if before else compose(project, self.target, "failed", *self.paragraphs)

    def _known_as(self, state: AlertState) -> str:
        """A run that a mistake stops knows its target only as it was typed, and other runs know its id."""
        alike = (name for name in state.failing if name.endswith(f":{self.target}") or self.target.endswith(f":{name}"))
        return self.target if self.target in state.failing else next(alike, self.target)


def reports_of_run(event: Event, project: Project) -> Iterator[TargetReport]:
    outcome, run = event["outcome"], f"Run {event['run_id']}"
    if outcome["status"] == "cancelled":
        return
    errors = _errors(event)
    for target, error in errors.items():
        envelope = outcome["envelope"]
        remedy = envelope["remediation"] if error == envelope["error"] else None
        # The remedy for a failed step has the command for that very step.
        again = None if remedy and envelope.get("node") else _advice(event, project, target)
        yield TargetReport(target, Cause.RUN, True, (error, remedy, again, run))
    for target in _succeeded(event):
        if target not in errors:
            yield TargetReport(target, Cause.RUN, False, (f"{run} succeeded.",))


def reports_of_schedule(event: Event, project: Project) -> Iterator[TargetReport]:
    node, error, paused = event["node_id"], event["error"], event["paused"]
    again = rerun_advice(project, TRAITS[event["kind"] or "asset"].command, node)
    fine = ("Its schedule fires again.",)
    mistake = f"Its schedule can't fire: {error}", again
    yield TargetReport(node, Cause.MISTAKE, bool(error), mistake if error else fine)
    why = f"Its schedule has failed {event['failures']} times in a row. An edit or a successful run resumes it."
    yield TargetReport(node, Cause.PAUSE, paused, (why, again, f"Run {event['last_run_id']}") if paused else fine)


def _advice(event: Event, project: Project, target: str) -> str:
    return rerun_advice(project, event["command"], "" if target == _EVERYTHING else target)


def _errors(event: Event) -> dict[str, str]:
    """By target. Of a `get` with none, only the steps that failed count, and not all that is below them."""
    outcome = event["outcome"]
    if event["ok"]:
        return {}
    error = outcome["envelope"]["error"]
    if not event["target"]:
        warned = {check["id"] for check in outcome.get("checks", ()) if not check["blocking"]}
        steps = (step for step in outcome.get("steps", ()) if step["status"] == "failed" and step["id"] not in warned)
        return {step["id"]: step["error"] for step in steps} or {_EVERYTHING: error}
    failed = {name: each.get("error", error) for name, each in _entries(event).items() if each["status"] != "success"}
    # An asset whose own check has failed still has its result.
    for check in outcome.get("checks", ()) if _entries(event) else ():
        if check["blocking"] and not check["passed"] and check["node"] in event["targets"]:
            failed.setdefault(check["node"], f"check {check['id']} failed: {check['message']}")
    return failed or dict.fromkeys(event["targets"], error)


def _succeeded(event: Event) -> list[str]:
    outcome = event["outcome"]
    if not event["target"] and "steps" in outcome:
        return [_EVERYTHING, *(step["id"] for step in outcome["steps"] if step["status"] not in ("failed", "skipped"))]
    return list(event["targets"] if event["ok"] else _entries(event))


def _entries(event: Event) -> dict[str, Any]:
    """For a run with several targets, how each ended, by its id."""
    return dict(zip(event["targets"], event["outcome"].get("targets", {}).values(), strict=False))
