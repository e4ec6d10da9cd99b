"""The steps of one node that must run: sends them out in jobs, takes their outcomes, and retries."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from typing import Any

from barca_core.cache.decision import Decision
from barca_core.cache.hashes import rows_of
from barca_core.cache.keys import step_id
from barca_core.cache.needs import loaded_by
from barca_core.model.messages import AWAY, Fault, Outcome
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.scheduler.jobs import Job
from barca_core.scheduler.recorder import Recorder
from barca_core.scheduler.run_context import RunContext, error_of
from barca_core.scheduler.steps_job import StepsJob

# Tiny steps travel together, in jobs of about this length.
_JOB_SECONDS = 0.08
_OVERHEAD_SECONDS = 0.00005


class Work:
    def __init__(
        self,
        run_context: RunContext,
        recorder: Recorder,
        decision: Decision,
        calls: Iterable[list[int]],
        lose: Callable[[Node, Fault], bool],
        done: Callable[[], None],
    ) -> None:
        """Each call is the rows of one call of the function. `lose` says whether lost inputs will be computed again."""
        node = self.own = decision.node
        self.node: Node | None = node
        self.weight = node.weight
        self.lock = node.lock and f"lock {node.lock}"
        self.labels = decision.served.keys.labels
        self.pace = 0.0
        self.stopped = self.away = False
        self._run_context = run_context
        self._plan = plan = run_context.plan
        self._recorder = recorder
        self._decision = decision
        self._lose = lose
        self._done = done
        self._calls = deque(calls)
        self._retries: list[tuple[float, list[int]]] = []
        self._attempts: dict[int, int] = {}
        self._out = 0
        self._queued = True
        self._size = 1
        self._fresh = plan.fresh.setdefault(node.id, {})
        self._shared: dict[str, list[bytes]] = {}
        self._by_key: list[tuple[list[bytes], Sequence[int]]] = []
        for edge in node.inputs:
            source = plan.served[edge.node]
            if edge.loaded and edge.mode == "key":
                self._by_key.append((source.table.results, rows_of(node, decision.served.keys, source)))
            elif edge.loaded:
                self._shared[edge.param] = source.table.results
        loaded = plan.metadata.latest_results.load(node.id) if node.traits.observes else None
        self._observed = dict(zip(loaded[1].labels, loaded[1].results, strict=True)) if loaded else {}

    @property
    def wants_worker(self) -> bool:
        while self._retries and self._retries[0][0] <= time.monotonic():
            self._calls.append(heappop(self._retries)[1])
        return bool(self._calls)

    @property
    def exhausted(self) -> bool:
        self._queued = bool(self._calls or self._retries)
        return not self._queued

    def take(self, workers: int, reused: bool) -> Job:
        # Jobs shrink towards the end, so that the workers finish together.
        count = min(self._size, -(-len(self._calls) // (workers + 1))) if reused else 1
        calls = [self._calls.popleft() for _ in range(count)]
        steps = [[self._step(row) for row in call] for call in calls]
        self._out += 1
        self._recorder.active.setdefault(self.own.id, time.time())
        if self._recorder.detailed:
            self._recorder.emit("step_started", node_id=step_id(self.own.id, self.labels[calls[0][0]]))
        request = ("steps", self.own, self._shared, steps, self._run_context.crew.has_one_worker)
        if self.away:
            inputs = loaded_by(self._plan, self.own, [row for call in calls for row in call])
            request = self._run_context.crew.staffing.away.request(self.own, inputs, request)
        return StepsJob(self, calls, request)

    def take_from_away(self, outcome: Outcome) -> bool:
        if not self.away:
            # A batch's reads come with its first key only, so once one outcome is refused the rest are too.
            return self.take_fault(outcome.row, Fault(AWAY, ""), 0)
        self._plan.dependencies.edited(self.own.id, ())
        return self.take_outcome(self._run_context.crew.staffing.away.receive(outcome, self._plan.dependencies))

    def take_outcome(self, outcome: Outcome) -> bool:
        """Whether the step is to be tried again."""
        row, node, plan = outcome.row, self.own, self._plan
        # Even a step that was seen to touch nothing may have changed files, through a child process.
        plan.dependencies.edited(node.id, ())
        if outcome.report:
            plan.absorb(node, outcome.report)
        if outcome.fault:
            return self.take_fault(row, Fault(*outcome.fault), outcome.seconds)
        packed = outcome.result
        result = Result.of(packed)
        self._recorder.stored(self._decision, result, packed)
        if result.trace:
            plan.dependencies.served(node.id, self._decision.hash_inputs.scope, result.trace)
        label = self.labels[row]
        last = outcome.unchanged and self._observed.get(label)
        if last and last not in plan.lost.get(node.id, ()) and plan.artifacts.intact(last):
            packed, result = last, Result.of(last)
        self._decision.served.table.put(row, result.data_version, result.trace, packed)
        self._fresh[label] = packed
        self._recorder.ended(node, label, self._attempts.get(row, 0) + 1, outcome.seconds, None)
        return False

    def take_fault(self, row: int, fault: Fault, seconds: float) -> bool:
        if self.stopped or self._run_context.context.cancel.requests:
            return False
        if fault.kind == AWAY:
            self._bring_home(fault.message)
            return True
        if fault.kind in ("usage", "infra"):
            raise error_of(fault, "", self.own)
        if fault.kind == "lost" and self._lose(self.own, fault):
            if set(fault.lost).intersection(result for results in self._shared.values() for result in results):
                self._calls.clear()
            return False
        attempts = self._attempts[row] = self._attempts.get(row, 0) + 1
        if attempts < self.own.retries:
            step = step_id(self.own.id, self.labels[row])
            self._recorder.log.write(
                step, "stderr", f"attempt {attempts} of {self.own.retries} failed: {fault.message}"
            )
            return True
        self._recorder.ended(self.own, self.labels[row], attempts, seconds, fault)
        return False

    def take_back(self, unstarted: Sequence[list[int]], retries: list[list[int]], calls: int, seconds: float) -> None:
        """A job has ended, after making this many calls."""
        self._out -= 1
        self._calls.extendleft(reversed(unstarted))
        for call in retries:
            heappush(self._retries, (time.monotonic() + self.own.retry_backoff * self._attempts.get(call[0], 0), call))
        self.pace = seconds / max(calls, 1) + _OVERHEAD_SECONDS
        self._size = max(1, min(self._size * 8, int(_JOB_SECONDS / self.pace)))
        if self.stopped:
            return
        if not (self._calls or self._retries or self._out):
            self._done()
        elif not self._queued and not self.exhausted:
            self._run_context.crew.submit(self, first=True)

    def _bring_home(self, why: str) -> None:
        if self.away:
            self.away = False
            self._recorder.warn("ran_locally", self.own.id, f"{self.own.id} runs on this machine, since {why}")
            self._plan.artifacts.fetch(loaded_by(self._plan, self.own, self._decision.todo))

    def _step(self, row: int) -> tuple[Any, ...]:
        decision = self._decision
        if decision.node.id in self._plan.goal.refresh:
            refresh_id = self._recorder.run.run_id
        else:
            refresh_id = earlier[0].refresh_id if (earlier := decision.passed_over.get(row)) else ""
        inputs = [results[rows[row]] for results, rows in self._by_key]
        return row, decision.served.keys.rows[row], decision.served.table.cache_keys[row], refresh_id, inputs
