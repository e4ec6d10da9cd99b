"""The parts of one server, and the thread that keeps them going between requests."""

import threading
import time
import traceback
from typing import NamedTuple

from barca_core.model.errors import BarcaError
from barca_core.service.background_keys import BackgroundKeys
from barca_core.service.workspace import Workspace
from barca_server.announcer import Announcer
from barca_server.console import print_status
from barca_server.database import ServerDatabase
from barca_server.responses import Forbidden
from barca_server.run_queue import RunLimits, RunQueue
from barca_server.schedules import CronTicker

_CHORE_SECONDS = 0.5
_TRIM_SECONDS = 60


class ServerOptions(NamedTuple):
    """The flags and settings of `barca serve`."""

    limits: RunLimits = RunLimits()
    timezone: str = "local"
    schedule: bool = True
    read_only: bool = False
    drain_timeout: float = 30
    token: str | None = None


class Server:
    """One `barca serve`: its database, its queue of runs and its schedules, which the routes share."""

    def __init__(self, workspace: Workspace, options: ServerOptions) -> None:
        self.workspace = workspace
        self.options = options
        self.database = ServerDatabase(workspace, read_only=options.read_only)
        self.runs = RunQueue(workspace, self.database, options.limits)
        self.ticker = CronTicker(workspace, self.database, self.runs, options.timezone)
        self.background_keys = BackgroundKeys(workspace.session)
        self._announcer = Announcer(self.ticker)
        self._closing = threading.Event()
        self._housekeeper = threading.Thread(target=self._keep_house, daemon=True)
        self._cancel_at: float | None = None
        self._trimmed = 0.0
        self._reported: list[str] = []

    def start(self) -> None:
        self.workspace.reload()
        self._housekeeper.start()

    def refuse_if_read_only(self) -> None:
        if self.options.read_only:
            raise Forbidden("This server is read-only.", "Pass --local, or start it without --read-only.")

    def drain(self) -> None:
        """Start no more runs. Asked again, cancel those that are going, and then kill them."""
        if self.runs.draining:
            self._cancel_at = None
            self.runs.cancel_running()
        else:
            self.runs.drain()
            self._cancel_at = time.monotonic() + self.options.drain_timeout

    def continue_draining(self) -> None:
        """Cancel the runs once their time is up. When none is going, end the event streams of those that wait."""
        if self._cancel_at and self._cancel_at < time.monotonic():
            self.drain()
        if self.runs.drained:
            for run in list(self.runs.active.values()):
                run.events.close()

    def close(self) -> None:
        self._closing.set()
        self._housekeeper.join()
        self.background_keys.close()
        self.runs.spare.close()
        self.workspace.close()
        self.database.close()

    def _keep_house(self) -> None:
        while not self._closing.is_set():
            began, due, failure = time.thread_time(), None, []
            try:
                due = self._do_chores()
            except BarcaError as error:
                failure = [] if self.runs.draining else [error.message]
            except Exception:
                failure = [traceback.format_exc()]
            faults = [f"the schedule of {node} can't fire: {why}" for node, why in self.ticker.faults.items()]
            self._report([each.error for each in self.workspace.load_errors] + faults + failure)
            # A large project is read less often, so that an idle server stays idle.
            pause = min(max(_CHORE_SECONDS, 50 * (time.thread_time() - began)), 3)
            self._closing.wait(pause if due is None else min(pause, due))

    def _do_chores(self) -> float | None:
        """Returns the seconds until the next tick."""
        self.database.reopen_if_replaced()
        if self.options.read_only:
            self.workspace.reload()
            return None
        self.runs.recover()
        self.runs.stop_overdue()
        if time.monotonic() > self._trimmed + _TRIM_SECONDS:
            self._trimmed = time.monotonic()
            self.database.trim()
        with self.workspace.session() as session:
            try:
                due = self.ticker.fire_due(session) if self.options.schedule and not self.runs.draining else None
            finally:
                self._announcer.announce(session, schedules=self.options.schedule)
            self.runs.spare.prepare(session)
        self.workspace.keep_metadata_open()
        return due

    def _report(self, errors: list[str]) -> None:
        for text in dict.fromkeys(errors):
            if text not in self._reported:
                print_status(f"error: {text}")
        self._reported = errors
