"""Writes a run into metadata.db, a fraction of a second behind, and tells the listener about it."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from barca_core.cache.decision import Decision
from barca_core.cache.keys import step_id
from barca_core.cache.latest_results import record_latest
from barca_core.cache.plan import Plan
from barca_core.metadata.history import Execution, History, Run
from barca_core.metadata.latest_results import Failure
from barca_core.metadata.locks import Lock
from barca_core.model.events import Listener
from barca_core.model.messages import Fault
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.scheduler.run_log import RunLog

_FLUSH_SECONDS = 0.2


class NodeStats:
    """What a run did about one node, over all its passes."""

    def __init__(self) -> None:
        self.reason = "", ""
        self.attempts = 0
        self.seconds = 0.0
        # By label, and "" for a fault of the whole node.
        self.faults: dict[str, Fault] = {}
        self.executed: list[str] = []


class Recorder:
    def __init__(self, run: Run, history: History, listener: Listener, *, detailed: bool) -> None:
        """Without `detailed`, no event is made for each step."""
        self.run = run
        self.detailed = detailed
        self.log = RunLog(history, run.run_id, self.emit)
        self.node_stats: dict[str, NodeStats] = {}
        self.warnings: list[dict[str, Any]] = []
        # The first step that failed.
        self.failure: tuple[str, Fault] | None = None
        self.total = self.executed = self.cached = 0
        # When each node that is being worked on started.
        self.active: dict[str, float] = {}
        self._stored_active: dict[str, float] = {}
        # Called when metadata.db has caught up.
        self.flushed: Callable[[], None] = lambda: None
        self._listener = listener
        self._plan: Plan | None = None
        self._executions: dict[str, list[Execution]] = {}
        self._settled: deque[Decision] = deque()
        self._outdated: set[str] = set()
        self._claims: list[Lock] = []
        self._bytes = 0
        self._flushed = 0.0

    @property
    def plan(self) -> Plan:
        assert self._plan
        return self._plan

    def start(self, plan: Plan) -> None:
        self._plan = plan
        plan.metadata.mark_live(self.run.run_id)
        self.emit("run_started", command=self.run.command, target=self.run.target)
        if plan.remote:
            # A download can come before any step, and must be as safe from `gc`.
            self._flush(final=False)

    def emit(self, kind: str, /, **details: Any) -> None:
        self._listener({"type": kind, "run_id": self.run.run_id, **details})

    def warn(self, kind: str, node: str | None, message: str, **details: Any) -> None:
        warning = {"kind": kind, "node": node, **details, "message": message}
        self.warnings.append(warning)
        self.emit("warning", **warning)

    def stats(self, node: Node) -> NodeStats:
        return self.node_stats.get(node.id) or self.node_stats.setdefault(node.id, NodeStats())

    def stored(self, decision: Decision, result: Result, packed: bytes) -> None:
        node = decision.node
        replaces = result.run_hash in decision.earlier
        asset = node.traits.cached
        self.plan.metadata.results.add(
            node.definition,
            result,
            packed,
            may_replace=replaces or not asset,
            scope=decision.hash_inputs.scope,
            shared="" if asset else None,
        )
        if replaces:
            self._outdated.add(node.definition)

    def ended(self, node: Node, label: str, attempts: int, seconds: float, fault: Fault | None) -> None:
        """A step has made its last attempt."""
        stats = self.stats(node)
        stats.executed.append(label)
        stats.attempts = max(stats.attempts, attempts)
        stats.seconds += seconds
        self.executed += 1
        error = fault and fault.message
        self._executions.setdefault(node.id, []).append(
            Execution(label, attempts, time.time() - seconds, seconds, error)
        )
        if fault:
            self.failed(node, label, fault)
        elif self.detailed:
            self.emit("step_finished", node_id=step_id(node.id, label), ok=True, elapsed_seconds=seconds)

    def failed(self, node: Node, label: str, fault: Fault) -> None:
        step = step_id(node.id, label)
        self.stats(node).faults[label] = fault
        self.failure = self.failure or (step, fault)
        self.plan.metadata.latest_results.set_failure(node.id, Failure(time.time(), node.definition, fault.message))
        self.log.write(step, "stderr", fault.traceback or fault.message, show=False)
        self.emit("step_finished", node_id=step, ok=False, error=fault.message, traceback=fault.traceback)

    def settled(self, decision: Decision, claim: Lock | None = None) -> None:
        """Nothing more will happen to this node. Its claim is kept until others can see its results."""
        self.active.pop(decision.node.id, None)
        if not decision.recorded or self.plan.metadata.latest_results.failures():
            self._settled.append(decision)
        if claim:
            self._claims.append(claim)

    def catch_up(self, *, now: bool = False) -> None:
        """Called while workers are busy, so that this work never delays the next step."""
        plan = self.plan
        while self._settled:
            decision = self._settled.popleft()
            record_latest(plan.metadata, plan.graph, decision)
            stats = self.node_stats.get(decision.node.id)
            if decision.served.data_version and not (stats and stats.faults):
                plan.metadata.latest_results.set_failure(decision.node.id, None)
        if now or time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._flush(final=now)

    def finish(self, status: str, failed_node: str | None, error: str | None) -> None:
        self.run = self.run._replace(status=status, finished=time.time(), failed_node=failed_node, error=error)
        self.active.clear()
        self.catch_up(now=True)

    def _flush(self, *, final: bool) -> None:
        metadata = self.plan.metadata
        for node_id, executions in self._executions.items():
            self._bytes += metadata.history.add_steps(self.run.run_id, node_id, executions)
        for definition in self._outdated:
            metadata.results.outdate(definition)
        self._executions, self._outdated = {}, set()
        if self.active != self._stored_active:
            self._stored_active = dict(self.active)
            metadata.history.set_active(self.run.run_id, self.active)
        self.plan.dependencies.settle(final)
        self.log.flush()
        self._note_need()
        before, self.run = (
            self.run,
            self.run._replace(
                steps_total=self.total,
                steps_executed=self.executed,
                steps_cached=self.cached,
                bytes=self._bytes + self.log.bytes,
            ),
        )
        if self.run != before or self.run.finished or not self._flushed:
            metadata.history.save(self.run)
        metadata.database.flush()
        while self._claims:
            metadata.locks.release(self._claims.pop())
        self._flushed = time.monotonic()
        self.flushed()
        self.emit("progress", total=self.total, executed=self.executed, cached=self.cached)

    def _note_need(self) -> None:
        """That of a run that was cut short stays, and makes a later one clear what it left."""
        plan, run = self.plan, self.run
        if not self._flushed and not run.finished:
            cone, latest_results = plan.graph.cone(plan.goal.wanted), plan.metadata.latest_results.all()
            held = {latest_results[node.id].definition for node in cone if node.id in latest_results}
            plan.metadata.eviction.note_need(run.run_id, run.started, held.union(node.definition for node in cone))
        elif self._flushed and run.finished and (run.status in ("success", "failed") or not self.node_stats):
            plan.metadata.eviction.drop_need(run.run_id)
