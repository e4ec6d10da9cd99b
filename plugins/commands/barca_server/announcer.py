"""The server's own events, which belong to no run."""

import time
from typing import Any

from barca_core.service.events import announce
from barca_core.service.session import Session
from barca_server.console import print_status
from barca_server.schedules import CronTicker

_HEARTBEAT_SECONDS = 10


class Announcer:
    """Tells the plugins that listen that the server is up, and when a schedule breaks, pauses or goes on."""

    def __init__(self, ticker: CronTicker) -> None:
        self._ticker = ticker
        self._next_heartbeat = 0.0
        # By node, the error and the pause that were last announced.
        self._schedules: dict[str, tuple[str | None, bool]] = {}

    def announce(self, session: Session, *, schedules: bool) -> None:
        if not session.host.hears_server:
            return
        if time.monotonic() > self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
            _send(session, "server_heartbeat")
        for entry in self._ticker.entries(session) if schedules else ():
            if self._schedules.get(entry["id"]) != (standing := (entry["error"], entry["paused"])):
                self._schedules[entry["id"]] = standing
                details = {key: entry[key] for key in ("kind", "error", "paused", "failures", "last_run_id")}
                _send(session, "schedule_changed", node_id=entry["id"], **details)


def _send(session: Session, event_type: str, /, **details: Any) -> None:
    for warning in announce(session, event_type, **details):
        print_status(f"warning: {warning}")
