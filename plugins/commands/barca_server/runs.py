"""The server's runs: stored as they are accepted, then run in order, each in a thread."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from barca_core.model.errors import BarcaError, Cancelled, InfraError, StepFailed
from barca_core.model.events import Event
from barca_core.service.requests import Request
from barca_core.service.running import new_run_id, status_of
from barca_core.service.serving import Cancel, Capacity, execute_for_client, record_unstarted
from barca_server.feed import Feed, last_frame
from barca_server.refusals import Busy, Stopping
from barca_server.saying import say
from barca_server.spare import Spare
from barca_server.state import State, Stored
from barca_server.workspace import Workspace

MOST_PENDING = 2000


class Limits(NamedTuple):
    max_runs: int = 4
    capacity: int | None = None
    run_timeout: float | None = None


class Job:
    """A run that has not ended."""

    def __init__(self, run_id: str, order: dict[str, Any]) -> None:
        self.run_id = run_id
        self.order = order
        self.status = "pending"
        self.steps_executed = 0
        self.deadline: float | None = None
        self.cancel = Cancel()
        self.feed = Feed()

    @property
    def stored(self) -> Stored:
        return Stored(self.run_id, self.status, self.order, None)

    def hear(self, event: Event) -> None:
        if event["type"] == "progress":
            self.steps_executed = event["executed"]
        # The end is announced only once it is stored.
        if event["type"] != "run_finished":
            self.feed.add(event)


class Runs:
    def __init__(self, workspace: Workspace, state: State, limits: Limits) -> None:
        self.jobs: dict[str, Job] = {}
        self.spare = Spare()
        self.draining = False
        self._workspace = workspace
        self._state = state
        self._limits = limits
        self._capacity = Capacity(limits.capacity) if limits.capacity else None
        self._guard = threading.Lock()
        self._pending: deque[Job] = deque()
        self._running: set[Job] = set()
        # The ids and statuses of runs whose ends could not be stored, as when the disk was full.
        self._unstored: list[tuple[str, str]] = []

    @property
    def idle(self) -> bool:
        return not self._running

    def accept(self, request: Request, command: str, files: Sequence[str] = (), timeout: float | None = None) -> Job:
        """Store it. `enqueue` then has it run."""
        if self.draining:
            raise Stopping("The server is shutting down.", "Send the run again once it is back.")
        if len(self._pending) >= MOST_PENDING and request.command != "tick":
            raise Busy(f"{MOST_PENDING:,} runs are waiting already.", "Try again later, or raise --max-runs.")
        facts = {"command": command, "target": ",".join(request.targets) or None, "triggered_by": request.triggered_by}
        job = Job(new_run_id(), {"facts": facts, "request": request._asdict(), "files": files, "timeout": timeout})
        self._state.accept(job.run_id, job.order)
        return job

    def enqueue(self, job: Job) -> str:
        """Returns "running" or "pending"."""
        with self._guard:
            self.jobs[job.run_id] = job
            self._pending.append(job)
            if first := self._next():
                threading.Thread(target=self._work, args=[first], daemon=True).start()
            return job.status

    def cancel(self, job: Job) -> None:
        with self._guard:
            if waiting := job in self._pending:
                self._pending.remove(job)
        job.cancel.request()
        if waiting:
            self._fail(job, Cancelled("The run was cancelled before it started."))

    def drain(self) -> None:
        with self._guard:
            self.draining = True

    def cancel_running(self) -> None:
        for job in list(self._running):
            job.cancel.request()

    def look_after(self) -> None:
        """Take over what a server that has gone left behind, and stop the runs that are out of time."""
        while self._unstored:
            self._state.end(*self._unstored[0], None, None)
            del self._unstored[0]
        for left in self._state.adopt() if not self.draining else ():
            if left.status == "pending":
                self.enqueue(Job(left.run_id, left.order))
            else:
                # Its steps may have acted already, so it is not for the server to start it again.
                self._record(Job(left.run_id, left.order), "interrupted", "Its server was killed.")
                self._state.end(left.run_id, "interrupted", None, None)
        for job in list(self._running):
            if job.deadline and job.deadline < time.monotonic() and not job.cancel.requests:
                message = f"The run timed out after {self._timeout(job):g} s."
                job.cancel.error = StepFailed(message, "Steps that finished are cached. Run it again to go on.")
                job.cancel.request()

    def _timeout(self, job: Job) -> float | None:
        return job.order["timeout"] or self._limits.run_timeout

    def _next(self) -> Job | None:
        if self.draining or not self._pending or len(self._running) >= self._limits.max_runs:
            return None
        job = self._pending.popleft()
        timeout = self._timeout(job)
        job.status, job.deadline = "running", timeout and time.monotonic() + timeout
        self._running.add(job)
        return job

    def _work(self, job: Job | None) -> None:
        while job:
            try:
                self._run(job)
            except BarcaError as error:
                self._fail(job, error)
            except Exception as error:
                say(traceback.format_exc())
                self._fail(job, InfraError(f"The server could not finish the run: {error!r}"))
            with self._guard:
                self._running.remove(job)
                job = self._next()

    def _run(self, job: Job) -> None:
        self._state.start(job.run_id)
        request = Request(**{**job.order["request"], "run_id": job.run_id})
        with self._workspace.session(job.order["files"]) as session:
            session.cancel, session.capacity = job.cancel, self._capacity
            self.spare.offer(session)
            (report, error), artifacts = execute_for_client(session, request, job.hear)
        self._end(job, {**report, "envelope": error.envelope()} if error else report, artifacts)

    def _fail(self, job: Job, error: BarcaError) -> None:
        status = status_of(error)
        self._record(job, status, error.message)
        outcome = {"run_id": job.run_id, "status": status, "steps_executed": job.steps_executed}
        self._end(job, {**outcome, "error": error.message, "envelope": error.envelope()}, {})

    def _record(self, job: Job, status: str, error: str) -> None:
        with suppress(BarcaError, OSError), self._workspace.session() as session:
            record_unstarted(session, job.run_id, job.order["facts"], status, error)

    def _end(self, job: Job, outcome: dict[str, Any], artifacts: object) -> None:
        ending = {"outcome": outcome, "artifacts": artifacts}
        try:
            self._state.end(job.run_id, outcome["status"], ending, b"".join(job.feed.frames))
        except BarcaError as error:
            say(f"error: {error.message}")
            self._unstored.append((job.run_id, outcome["status"]))
        del self.jobs[job.run_id]
        job.feed.close(last_frame(job.run_id, outcome))
        facts, error_text = job.order["facts"], f": {outcome['error']}" if "error" in outcome else ""
        what = f"{facts['command']} {facts['target'] or 'all assets'} ({facts['triggered_by']})"
        say(f"run {job.run_id} | {what} | {outcome['status']}{error_text}")
