"""The server's runs: stored as they are accepted, then run in order, each in a thread."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from barca_core.model.errors import BarcaError, Cancelled, InfraError, StepFailed
from barca_core.model.events import Event
from barca_core.service.events import RunEvents
from barca_core.service.history import RunStatus
from barca_core.service.requests import Request
from barca_core.service.running import new_run_id, status_of
from barca_core.service.serving import ConcurrentRunner, RunControl, RunOutcome, RunSummary, record_unstarted
from barca_core.service.workspace import Workspace
from barca_server.console import print_status
from barca_server.database import ServerDatabase, Submission
from barca_server.event_stream import EventStream, last_frame
from barca_server.metrics import Metrics
from barca_server.responses import Busy, Stopping
from barca_server.spare import SpareWorker

MOST_PENDING = 2000


class RunLimits(NamedTuple):
    """How much a server runs at once, and for how long."""

    max_runs: int = 4
    capacity: int | None = None
    run_timeout: float | None = None


class ActiveRun:
    """A run of this server that is waiting for its turn or is under way."""

    def __init__(self, run_id: str, submission: Submission) -> None:
        self.run_id = run_id
        self.submission = submission
        self.status = RunStatus.PENDING
        self.steps_executed = 0
        self.started = 0.0
        self.control = RunControl()
        self.events = EventStream()
        self.has_told_plugins = False

    def on_event(self, event: Event) -> None:
        if event["type"] == "progress":
            self.steps_executed = event["executed"]
        if event["type"] == "warning" and event["kind"] == "plugin_failed":
            print_status(f"run {self.run_id}: warning: {event['message']}")
        # The end is announced only once it is stored.
        if event["type"] != "run_finished":
            self.events.add(event)
        else:
            self.has_told_plugins = True


class RunQueue:
    """Executes the runs that a server accepts, oldest first, a few at a time."""

    def __init__(self, workspace: Workspace, database: ServerDatabase, limits: RunLimits) -> None:
        self.active: dict[str, ActiveRun] = {}
        self.spare = SpareWorker()
        self.metrics = Metrics()
        self.draining = False
        self._workspace = workspace
        self._database = database
        self._limits = limits
        self._runner = ConcurrentRunner(limits.capacity)
        self._lock = threading.Lock()
        self._pending: deque[ActiveRun] = deque()
        self._running: set[ActiveRun] = set()
        # The statuses of runs whose ends could not be stored, as when the disk was full.
        self._unstored: dict[str, str] = {}

    @property
    def idle(self) -> bool:
        return not self._running

    @property
    def drained(self) -> bool:
        return self.draining and self.idle

    def accept(
        self, request: Request, command: str, files: Sequence[str] = (), timeout: float | None = None
    ) -> ActiveRun:
        """Store it. `enqueue` then has it run."""
        if self.draining:
            raise Stopping("The server is shutting down.", "Send the run again once it is back.")
        if len(self._pending) >= MOST_PENDING and request.command != "tick":
            raise Busy(f"{MOST_PENDING:,} runs are waiting already.", "Try again later, or raise --max-runs.")
        summary = RunSummary(command, ",".join(request.targets) or None, request.triggered_by)
        run = ActiveRun(new_run_id(), Submission(summary, request, files, timeout))
        self._database.add_run(run.run_id, run.submission)
        return run

    def enqueue(self, run: ActiveRun) -> None:
        with self._lock:
            self.active[run.run_id] = run
            self._pending.append(run)
            if first := self._start_next():
                threading.Thread(target=self._work, args=[first], daemon=True).start()

    def cancel(self, run: ActiveRun) -> None:
        with self._lock:
            if waiting := run in self._pending:
                self._pending.remove(run)
        run.control.stop()
        if waiting:
            self._fail(run, Cancelled("The run was cancelled before it started."))

    def drain(self) -> None:
        with self._lock:
            self.draining = True

    def cancel_running(self) -> None:
        for run in list(self._running):
            run.control.stop()

    def recover(self) -> None:
        """Store the ends that could not be, and take over the runs of servers that have gone."""
        for run_id, status in list(self._unstored.items()):
            self._database.end_run(run_id, status)
            del self._unstored[run_id]
        for left in self._database.adopt() if not self.draining else ():
            run = ActiveRun(left.run_id, left.submission)
            if left.status == RunStatus.PENDING:
                self.enqueue(run)
            else:
                # Its steps may have acted already, so it is not for the server to start it again.
                self._add_to_history(run, RunStatus.INTERRUPTED, "Its server was killed.")
                self._tell_plugins(run, RunStatus.INTERRUPTED, InfraError("Its server was killed."))
                self._database.end_run(run.run_id, RunStatus.INTERRUPTED)
                self.metrics.count_run(RunStatus.INTERRUPTED)

    def stop_overdue(self) -> None:
        for run in list(self._running):
            timeout = run.submission.timeout or self._limits.run_timeout
            if timeout and run.started + timeout < time.monotonic() and not run.control.is_stopping:
                remedy = "Steps that finished are cached. Run it again to go on."
                run.control.stop(StepFailed(f"The run timed out after {timeout:g} s.", remedy))

    def _start_next(self) -> ActiveRun | None:
        if self.draining or not self._pending or len(self._running) >= self._limits.max_runs:
            return None
        run = self._pending.popleft()
        run.status, run.started = RunStatus.RUNNING, time.monotonic()
        self._running.add(run)
        return run

    def _work(self, run: ActiveRun | None) -> None:
        while run:
            try:
                self._execute(run)
            except BarcaError as error:
                self._fail(run, error)
            except Exception as error:
                print_status(traceback.format_exc())
                self._fail(run, InfraError(f"The server could not finish the run: {error!r}"))
            with self._lock:
                self._running.remove(run)
                run = self._start_next()

    def _execute(self, run: ActiveRun) -> None:
        self._database.start_run(run.run_id)
        request = run.submission.request._replace(run_id=run.run_id)
        with self._workspace.session(run.submission.files) as session:
            self.spare.offer(session)
            outcome = self._runner.execute(session, request, partial(self._on_event, run), run.control)
        self._end(run, outcome)

    def _on_event(self, run: ActiveRun, event: Event) -> None:
        if event["type"] == "step_finished" and not event.get("cached"):
            self.metrics.count_step(event)
        run.on_event(event)

    def _fail(self, run: ActiveRun, error: BarcaError) -> None:
        status = status_of(error)
        self._add_to_history(run, status, error.message)
        self._tell_plugins(run, status, error)
        report = {"run_id": run.run_id, "status": status, "steps_executed": run.steps_executed}
        self._end(run, RunOutcome({**report, "error": error.message, "envelope": error.envelope()}, {}))

    def _add_to_history(self, run: ActiveRun, status: str, error: str) -> None:
        with suppress(BarcaError, OSError), self._workspace.session() as session:
            record_unstarted(session, run.run_id, run.submission.summary, status, error)

    def _tell_plugins(self, run: ActiveRun, status: str, error: BarcaError) -> None:
        """Of the end of a run that has not sent `run_finished` itself."""
        if not run.has_told_plugins:
            with self._workspace.session() as session:
                events = RunEvents(session, run.submission.request, run.run_id, run.on_event)
                events.command = run.submission.summary.command
                events.end_with(status, error)

    def _end(self, run: ActiveRun, outcome: RunOutcome) -> None:
        report, summary = outcome.report, run.submission.summary
        try:
            self._database.end_run(run.run_id, report["status"], outcome, b"".join(run.events.frames))
        except BarcaError as error:
            print_status(f"error: {error.message}")
            self._unstored[run.run_id] = report["status"]
        self.metrics.count_run(report["status"], report.get("checks", ()))
        del self.active[run.run_id]
        run.events.close(last_frame(run.run_id, report))
        what = f"{summary.command} {summary.target or 'all assets'} ({summary.triggered_by})"
        why = f": {report['error']}" if "error" in report else ""
        print_status(f"run {run.run_id} | {what} | {report['status']}{why}")
