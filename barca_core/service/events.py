"""Sends events to the plugins that listen, and sees to it that every run begins and ends with one."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from barca_core.host.plugins import Host
from barca_core.model.errors import BarcaError
from barca_core.model.events import Event, Listener
from barca_core.service.requests import Request
from barca_core.service.session import Session


class RunEvents:
    """The `Listener` of one run. It adds what the run is for to each event, and passes that on."""

    def __init__(self, session: Session, request: Request, run_id: str, listener: Listener | None = None) -> None:
        """`listener` is the caller's own, which hears each event after the plugins."""
        self.run_id = run_id
        # These two are as the user put them, until the run has resolved them.
        self.command: str = request.command
        self.targets: Sequence[str] = request.targets
        self._session = session
        self._request = request
        self._listener = listener
        self._sent: set[str] = set()

    def __call__(self, event: Event) -> None:
        kind, request = event["type"], self._request
        event["env"] = self._env
        if kind in ("run_started", "run_finished"):
            self._sent.add(kind)
            event.update(command=self.command, target=",".join(request.targets), triggered_by=request.triggered_by)
            event["targets"] = list(self.targets)
        faults = self._host.notify(event, self._session.project) if self._host.listening else ()
        if self._listener:
            for fault in faults:
                warning = {"kind": "plugin_failed", "node": None, "message": f"the {fault}"}
                self._listener({"type": "warning", "run_id": self.run_id, "env": self._env, **warning})
            self._listener(event)

    def end_with(self, status: str, error: BaseException) -> None:
        """Send whichever of `run_started` and `run_finished` the error has kept the run from sending."""
        envelope = (error if isinstance(error, BarcaError) else BarcaError(repr(error))).envelope()
        outcome = {"run_id": self.run_id, "status": status, "error": envelope["error"], "envelope": envelope}
        # Without a valid environment there was no run.
        with suppress(BarcaError):
            if "run_started" not in self._sent:
                self({"type": "run_started", "run_id": self.run_id})
            if "run_finished" not in self._sent:
                self({"type": "run_finished", "run_id": self.run_id, "ok": False, "outcome": outcome})

    @cached_property
    def _env(self) -> str:
        return self._session.project.env

    @cached_property
    def _host(self) -> Host:
        """A server's session may change its host as it reads the graph, which is before any event."""
        return self._session.host


def announce(session: Session, kind: str, /, **details: Any) -> list[str]:
    """Send an event that belongs to no run. Returns what to warn of."""
    event = {"type": kind, "run_id": None, "env": session.project.env, **details}
    return [f"the {fault}" for fault in session.host.notify(event, session.project)]
