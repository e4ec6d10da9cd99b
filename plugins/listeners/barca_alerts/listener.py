"""Turns events into alerts."""

import atexit
import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from barca_alerts.receivers import receivers_of
from barca_alerts.settings import read_settings
from barca_alerts.state import StateFile
from barca_alerts.troubles import TargetReport, reports_of_run, reports_of_schedule
from barca_core.plugin import Event, Options, Project, hookimpl

if TYPE_CHECKING:
    from barca_alerts.delivery import Delivery

_RETRY_SECONDS = 15


class AlertListener:
    """Notes which targets are failing, puts a message in the outbox when that changes, and has the outbox sent."""

    def __init__(self, options: Options) -> None:
        self._settings = read_settings(options)
        self._delivery: Delivery | None = None
        self._retry_at = 0.0
        self._has_checked = False

    @hookimpl
    def barca_event(self, event: Event, project: Project) -> None:
        kind, covered = event["type"], self._settings.triggered_by
        if not self._settings.urls:
            return
        if kind == "run_finished":
            self._take(reports_of_run(event, project) if event["triggered_by"] in covered else (), project)
        elif kind == "schedule_changed" and "schedule" in covered:
            self._take(reports_of_schedule(event, project), project)
        elif kind == "server_heartbeat":
            self._take((), project)
            self._check_receivers(project)

    def _take(self, reports: Iterable[TargetReport], project: Project) -> None:
        state_file, reports = StateFile(project), list(reports)
        state, is_news = state_file.read(), False
        if any(report.changes(state) for report in reports):
            with state_file.editing() as state:
                for alert in filter(None, (report.apply(state, project) for report in reports)):
                    state.post(alert)
                    is_news = True
        is_due = time.monotonic() > self._retry_at and not (self._delivery and self._delivery.is_going)
        if is_news or (state.outbox and is_due):
            self._deliver(state_file, project)

    def _deliver(self, state_file: StateFile, project: Project) -> None:
        from barca_alerts.delivery import Delivery

        if self._delivery:
            atexit.unregister(self._delivery.wait)
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        self._delivery = Delivery(state_file, receivers_of(self._settings.urls, project))
        # A command's run is over by now. A server's runs have threads of their own, which others are waiting for.
        if threading.current_thread() is threading.main_thread():
            self._delivery.wait()
        else:
            atexit.register(self._delivery.wait)

    def _check_receivers(self, project: Project) -> None:
        """So that a server reports a wrong URL as it starts, and not on the night that it is needed."""
        if not self._has_checked:
            self._has_checked = True
            for receiver in receivers_of(self._settings.urls, project):
                _ = receiver.service
