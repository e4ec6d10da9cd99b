"""Has the steps that must run executed, and turns what workers report into results, retries and events."""

import time
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, cast

from barca_core.cache.decision import Decision
from barca_core.cache.keys import step_id
from barca_core.cache.needs import loaded_by
from barca_core.cache.pins import PinProtector
from barca_core.metadata.failures import FailureKind
from barca_core.model.messages import Answer, Fault, FaultKind, Outcome
from barca_core.model.results import Report, Result
from barca_core.project.debug_log import DEBUG, debug
from barca_core.scheduler.blind_spots import BlindSpots
from barca_core.scheduler.jobs import Job
from barca_core.scheduler.lines import Lines
from barca_core.scheduler.missing_artifacts import MissingArtifacts
from barca_core.scheduler.recorder import RunRecorder
from barca_core.scheduler.run_context import RunContext, error_of
from barca_core.scheduler.state import SchedulerState
from barca_core.scheduler.steps import Call, FollowingStep, StepQueue, StepsJob
from barca_core.scheduler.written_files import RivalWriters

if TYPE_CHECKING:
    from barca_core.scheduler.sink_exporter import ExportJob


class StepRunner:
    """Queues the steps that must run, and turns workers' reports into results and retries.

    A cached `get` never imports it.
    """

    def __init__(
        self, context: RunContext, recorder: RunRecorder, state: SchedulerState, missing: MissingArtifacts
    ) -> None:
        self.pool = context.pool
        # Once the run is winding down, results are still kept, but a fault is no longer the step's.
        self.stopping = False
        self._context = context
        self._plan = context.plan
        self._recorder = recorder
        self._state = state
        self._missing = missing
        self._blind_spots = BlindSpots(recorder, context.plan.graph)
        self._rivals = RivalWriters(context.plan, context.cone)
        self._pins = PinProtector(context.plan)
        self.lines = Lines(context.plan, state)
        self._queues: dict[str, StepQueue] = {}
        # By sensor and label, its last observation.
        self._observed: dict[str, dict[str, bytes]] = {}
        # A heap, by the time at which each is due.
        self._retries: list[tuple[float, int, StepQueue, Call]] = []
        self._order = count()

    def submit(self, decision: Decision, rows: list[int]) -> None:
        node, queue = decision.node, self._queues.get(decision.node.id)
        if decision.earlier:
            self._pins.protect(decision)
        if step := self.lines.adopt(decision):
            if DEBUG:
                debug(node.id, "a worker has begun it, after the node above it")
            step.job = StepsJob(StepQueue(decision, ""), [[0]], (), step.line, step.place)
            return self.pool.events.extendleft([(step, event) for event in reversed(step.held)])
        if queue is None or queue.decision is not decision:
            queue = self._queues[node.id] = StepQueue(decision, self._recorder.run.run_id)
            queue.on_outpost = self._context.may_use_outposts(node)
            if node.traits.observes and (loaded := self._plan.metadata.latest_results.load(node.id)):
                self._observed[node.id] = loaded[1].by_label()
        calls, queue.followers = self._calls(decision, rows), self.lines.below(decision)
        queue.most_bundled = 0 if queue.followers else self.lines.most_bundled(node)
        latest, labels = self._plan.metadata.latest_results.all().get(node.id), decision.served.keys.labels
        self._plan.dependencies.before_steps()
        self._plan.dependencies.attempts.begin(node.id, map(labels.__getitem__, rows), latest.traces if latest else ())
        if self._plan.remote:
            self._supply(queue, rows)
        queue.calls += calls
        return self.pool.submit(queue, first=bool(decision.inputs and decision.served.keys.timeline))

    def take_events(self) -> None:
        """Act on all that the pool has to report, and queue the retries that are due."""
        events = self.pool.events
        while events:
            job, event = events.popleft()
            if isinstance(job, FollowingStep):
                if not job.job:
                    self.lines.hold(job, event)
                    continue
                job = job.passing_on(event)
            if isinstance(event, Outcome):
                assert isinstance(job, StepsJob)
                self._step_reported(job, event)
            elif event:
                self._answered(job, event)
            elif isinstance(job, StepsJob):
                self._started(job)
        while self._retries and self._retries[0][0] <= time.monotonic():
            *_, queue, call = heappop(self._retries)
            queue.calls.append(call)
            self.pool.submit(queue, first=True)

    def _calls(self, decision: Decision, rows: list[int]) -> list[Call]:
        """The rows, grouped as `batch=` asks."""
        node, keys = decision.node, decision.served.keys
        if not node.dimensions:
            return [rows]
        rows = keys.in_running_order(rows)
        rule = 1 if node.batch is None else self._plan.goal.batch.get(node.id, node.batch)
        if rule == "groups":
            doing = f"Batching the keys of '{node.name}'"
            groups = self._context.ask("groups", node, [keys.rows[row] for row in rows], node=node, doing=doing)
            calls = [[rows[place] for place in group] for group in groups]
        else:
            size = rule if isinstance(rule, int) else len(rows)
            calls = [rows[start : start + size] for start in range(0, len(rows), size)]
        return calls if rule == 1 else [part for call in calls for part in keys.equals_apart(call)]

    def _supply(self, queue: StepQueue, rows: list[int]) -> None:
        """Put what these steps load within the reach of their workers."""
        with self._context.transferring():
            if queue.on_outpost and self.pool.launcher.outposts.provide(loaded_by(queue.decision, rows)):
                self.pool.launcher.add_outposts()
            else:
                self._plan.artifacts.fetch(loaded_by(queue.decision, queue.decision.todo if queue.on_outpost else rows))
                queue.on_outpost = False

    def _started(self, job: StepsJob) -> None:
        self._recorder.active.setdefault(job.name, time.time())
        if self._recorder.detailed:
            label = job.queue.decision.served.keys.labels[job.calls[0][0]]
            self._recorder.emit("step_started", node_id=step_id(job.name, label))

    def _answered(self, job: Job, answer: Answer) -> None:
        if answer.import_report and job.node and not job.on_outpost:
            self._plan.absorb(job.node, Report.of(answer.import_report))
        if isinstance(job, StepsJob):
            self._job_ended(job)
        elif job.exports:
            self._exported(cast("ExportJob", job), answer)

    def _step_reported(self, job: StepsJob, outcome: Outcome) -> None:
        queue, plan = job.queue, self._plan
        # Even a step that was seen to touch nothing may have changed files, through a child process.
        plan.dependencies.step_ended(job.name)
        if job.on_outpost and queue.on_outpost:
            outcome = self.pool.launcher.outposts.receive(outcome, plan.dependencies)
        elif job.on_outpost:
            # A batch's reads come with its first key only, so once one outcome is refused the rest are too.
            outcome = Outcome(outcome.row, 0, b"", Fault(FaultKind.RUN_LOCALLY, ""), None)
        if outcome.report:
            plan.absorb(queue.node, report := Report.of(outcome.report))
            self._blind_spots.warn(queue.node, report)
            label = queue.decision.served.keys.labels[outcome.row]
            if report.changes and (why := self._rivals.objection(queue.node, label, report.trace)):
                outcome = outcome._replace(fault=Fault(FaultKind.STEP, why))
        if not outcome.fault:
            self._succeeded(queue, outcome)
        elif not (self.stopping or self._context.resources.cancel.requests):
            self._failed(job, outcome.row, Fault(*outcome.fault), outcome.seconds)

    def _succeeded(self, queue: StepQueue, outcome: Outcome) -> None:
        decision, node, plan, row = queue.decision, queue.node, self._plan, outcome.row
        packed, result, label = outcome.result, Result.of(outcome.result), decision.served.keys.labels[row]
        self._recorder.stored(decision, result, packed)
        if result.trace:
            plan.dependencies.served(node.id, decision.hash_inputs.scope, [result.trace], fresh=True)
            plan.dependencies.attempts.succeed(node.id, label, result)
        last = outcome.unchanged and self._observed.get(node.id, {}).get(label)
        if last and last not in plan.lost.get(node.id, ()) and plan.artifacts.intact(last):
            packed, result = last, Result.of(last)
        plan.store(decision, row, result, packed)
        self._recorder.ended(decision, label, queue.attempts.get(row, 0) + 1, outcome.seconds, None)
        self._state.step_ended(node.id, row)

    def _failed(self, job: StepsJob, row: int, fault: Fault, seconds: float) -> None:
        queue, node = job.queue, job.queue.node
        if fault.kind in (FaultKind.USAGE, FaultKind.INFRA):
            raise error_of(fault, "", node)
        if fault.kind == FaultKind.RUN_LOCALLY:
            self._run_locally(queue, fault.message)
            job.retries.add(row)
        elif self._is_recoverable(node.id, fault):
            steps = 1
            if set(fault.lost).intersection(result for results in queue.shared_inputs.values() for result in results):
                steps += sum(map(len, queue.calls))
                queue.calls.clear()
            self._missing.add(fault.lost, fault.message, absent=fault.absent)
            self._state.input_lost(node.id, steps=steps)
        else:
            label = queue.decision.served.keys.labels[row]
            attempts = queue.attempts[row] = queue.attempts.get(row, 0) + 1
            if attempts < node.retries:
                message = f"attempt {attempts} of {node.retries} failed: {fault.message}"
                self._recorder.log.write(step_id(node.id, label), "stderr", message)
                job.retries.add(row)
            else:
                self._recorder.ended(queue.decision, label, attempts, seconds, fault)
                self._state.step_ended(node.id, row)

    def _job_ended(self, job: StepsJob) -> None:
        queue = job.queue
        for outcome in job.unreported():
            self._step_reported(job, outcome)
        self.lines.ended(job)
        if job.calls_made and not (queue.node.dimensions or job.retries):
            return
        queue.take_back(job)
        self._state.continue_chains(queue.node.id)
        for call in job.calls_to_retry():
            due = time.monotonic() + queue.node.retry_backoff * queue.attempts.get(call[0], 0)
            heappush(self._retries, (due, next(self._order), queue, call))
        self.pool.submit(queue, first=True)

    def _exported(self, job: "ExportJob", answer: Answer) -> None:
        decision, node = job.exporter.decision, job.exporter.decision.node
        fault = answer.fault and Fault(*answer.fault)
        if answer.report:
            self._plan.absorb(node, Report.of(answer.report))
        if not fault:
            job.exporter.written(job)
        elif self.stopping or self._context.resources.cancel.requests:
            return
        elif self._is_recoverable(node.id, fault):
            self._missing.add(fault.lost, fault.message, absent=fault.absent)
            self._state.input_lost(node.id)
        else:
            message = f"its sink '{job.exporter.shown}' can't be written: {fault.message}"
            self._recorder.failed(node, "", Fault(FaultKind.STEP, message), FailureKind.SINK)
            self._plan.withhold(decision)
        self._state.exported(node.id)

    def _is_recoverable(self, node_id: str, fault: Fault) -> bool:
        """A job of a node that is to be planned again may well have met a result that is being replaced."""
        return fault.kind == FaultKind.LOST and (
            self._state.is_outdated(node_id) or bool(self._missing.untried(fault.lost))
        )

    def _run_locally(self, queue: StepQueue, why: str) -> None:
        if queue.on_outpost:
            queue.on_outpost = False
            self._recorder.warn("ran_locally", queue.node.id, f"{queue.node.id} runs on this machine, since {why}")
            self._plan.artifacts.fetch(loaded_by(queue.decision, queue.decision.todo))
