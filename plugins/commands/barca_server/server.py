"""The parts of one server, and the thread that keeps them going between requests."""

import threading
import time
import traceback
from typing import NamedTuple

from barca_core.model.errors import BarcaError
from barca_server.runs import Limits, Runs
from barca_server.saying import say
from barca_server.scheduler import Scheduler
from barca_server.state import State
from barca_server.workspace import Workspace

_ROUND_SECONDS = 0.5
_TRIM_SECONDS = 60


class Setup(NamedTuple):
    limits: Limits = Limits()
    timezone: str = "local"
    schedule: bool = True
    read_only: bool = False
    drain_timeout: float = 30
    token: str | None = None


class Server:
    def __init__(self, workspace: Workspace, setup: Setup) -> None:
        self.workspace = workspace
        self.setup = setup
        self.state = State(workspace.project, read_only=setup.read_only)
        self.runs = Runs(workspace, self.state, setup.limits)
        self.scheduler = Scheduler(self.state, self.runs, setup.timezone)
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        # While metadata.db has a connection, closing another one costs no checkpoint.
        self._anchor = workspace.session()
        self._cancel_at: float | None = None
        self._trimmed = 0.0
        self._complaints: list[str] = []

    def start(self) -> None:
        self.workspace.graph()
        self._keeper.start()

    def drain(self) -> None:
        """Start no more runs. Asked again, cancel those that are going, and then kill them."""
        if self.runs.draining:
            self._cancel_at = None
            self.runs.cancel_running()
        else:
            self.runs.drain()
            self._cancel_at = time.monotonic() + self.setup.drain_timeout

    def is_drained(self) -> bool:
        if self._cancel_at and self._cancel_at < time.monotonic():
            self.drain()
        if not (self.runs.draining and self.runs.idle):
            return False
        for job in list(self.runs.jobs.values()):
            job.feed.close()
        return True

    def close(self) -> None:
        self._closing.set()
        self._keeper.join()
        self.runs.spare.close()
        self._anchor.metadata().close()
        self.state.close()

    def _keep(self) -> None:
        while not self._closing.is_set():
            began, due, failure = time.thread_time(), None, []
            try:
                due = self._round()
            except BarcaError as error:
                failure = [] if self.runs.draining else [error.message]
            except Exception:
                failure = [traceback.format_exc()]
            self._complain([str(each["error"]) for each in self.workspace.load_errors] + failure)
            # A large project is read less often, so that an idle server stays idle.
            pause = min(max(_ROUND_SECONDS, 50 * (time.thread_time() - began)), 3)
            self._closing.wait(pause if due is None else min(pause, due))

    def _round(self) -> float | None:
        self.state.revive()
        if self.setup.read_only:
            self.workspace.graph()
            return None
        self.runs.look_after()
        if time.monotonic() > self._trimmed + _TRIM_SECONDS:
            self._trimmed = time.monotonic()
            self.state.trim()
        with self.workspace.session() as session:
            due = self.scheduler.fire_due(session) if self.setup.schedule and not self.runs.draining else None
            self.runs.spare.prepare(session)
        self._hold_ledger()
        return due

    def _hold_ledger(self) -> None:
        anchor = self.workspace.session()
        anchor.metadata().database.version()
        self._anchor, before = anchor, self._anchor
        before.metadata().close()

    def _complain(self, complaints: list[str]) -> None:
        for text in dict.fromkeys(complaints):
            if text not in self._complaints:
                say(f"error: {text}")
        self._complaints = complaints
