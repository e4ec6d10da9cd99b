"""Writes a run into the ledger, a fraction of a second behind, and tells the listener about it."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from barca_core.cache.decision import Decision
from barca_core.cache.heads import record_head
from barca_core.cache.keys import step_id
from barca_core.cache.plan import Plan
from barca_core.ledger.heads import Failure
from barca_core.ledger.history import Execution, Run
from barca_core.ledger.locks import Lock
from barca_core.model.events import Listener
from barca_core.model.messages import Fault
from barca_core.model.nodes import Node
from barca_core.model.results import Result

_FLUSH_SECONDS = 0.2
# Of one run. What steps print beyond it is shown but not kept.
MAX_LOG_BYTES = 20_000_000


class Tally:
    """What a run did about one node, over all its passes."""

    def __init__(self) -> None:
        self.reason = "", ""
        self.attempts = 0
        self.seconds = 0.0
        # By label, and "" for a fault of the whole node.
        self.faults: dict[str, Fault] = {}
        self.executed: list[str] = []


class Recorder:
    def __init__(self, run: Run, listener: Listener, *, detailed: bool) -> None:
        """Without `detailed`, no event is made for each step."""
        self.run = run
        self.detailed = detailed
        self.tallies: dict[str, Tally] = {}
        self.warnings: list[dict[str, Any]] = []
        # The first step that failed.
        self.failure: tuple[str, Fault] | None = None
        self.total = self.executed = self.cached = 0
        # When each node that is being worked on started.
        self.active: dict[str, float] = {}
        self._stored_active: dict[str, float] = {}
        # Called when the ledger has caught up.
        self.flushed: Callable[[], None] = lambda: None
        self._listener = listener
        self._plan: Plan | None = None
        self._executions: dict[str, list[Execution]] = {}
        self._settled: deque[Decision] = deque()
        self._outdated: set[str] = set()
        self._claims: list[Lock] = []
        self._bytes = self._log_bytes = 0
        self._flushed = 0.0

    @property
    def plan(self) -> Plan:
        assert self._plan
        return self._plan

    def start(self, plan: Plan) -> None:
        self._plan = plan
        plan.ledger.mark_live(self.run.run_id)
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

    def tally(self, node: Node) -> Tally:
        return self.tallies.get(node.id) or self.tallies.setdefault(node.id, Tally())

    def say(self, step: str, stream: str, lines: str, *, show: bool = True) -> None:
        now = time.time()
        if self._log_bytes < MAX_LOG_BYTES:
            self._log_bytes += len(lines) + len(step) + 40
            cut = f"\n[barca keeps the first {MAX_LOG_BYTES // 10**6} MB of a run's output]"
            kept = lines if self._log_bytes < MAX_LOG_BYTES else lines + cut
            self.plan.ledger.history.add_output(self.run.run_id, step, stream, now, kept)
        if show:
            self.emit("output", node_id=step, stream=stream, at=now, text=lines)

    def stored(self, decision: Decision, result: Result, packed: bytes) -> None:
        node = decision.node
        replaces = result.run_hash in decision.earlier
        asset = node.kind == "asset"
        self.plan.ledger.results.add(
            node.definition,
            result,
            packed,
            may_replace=replaces or not asset,
            scope=decision.basis.scope,
            shared="" if asset else None,
        )
        if replaces:
            self._outdated.add(node.definition)

    def ended(self, node: Node, label: str, attempts: int, seconds: float, fault: Fault | None) -> None:
        """A step has made its last attempt."""
        tally = self.tally(node)
        tally.executed.append(label)
        tally.attempts = max(tally.attempts, attempts)
        tally.seconds += seconds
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
        self.tally(node).faults[label] = fault
        self.failure = self.failure or (step, fault)
        self.plan.ledger.heads.set_failure(node.id, Failure(time.time(), node.definition, fault.message))
        self.say(step, "stderr", fault.traceback or fault.message, show=False)
        self.emit("step_finished", node_id=step, ok=False, error=fault.message, traceback=fault.traceback)

    def settled(self, decision: Decision, claim: Lock | None = None) -> None:
        """Nothing more will happen to this node. Its claim is kept until others can see its results."""
        self.active.pop(decision.node.id, None)
        if not decision.recorded or self.plan.ledger.heads.failures():
            self._settled.append(decision)
        if claim:
            self._claims.append(claim)

    def catch_up(self, *, now: bool = False) -> None:
        """Called while workers are busy, so that this work never delays the next step."""
        plan = self.plan
        while self._settled:
            decision = self._settled.popleft()
            record_head(plan.ledger, plan.graph, decision)
            tally = self.tallies.get(decision.node.id)
            if decision.served.token and not (tally and tally.faults):
                plan.ledger.heads.set_failure(decision.node.id, None)
        if now or time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._flush(final=now)

    def finish(self, status: str, failed_node: str | None, error: str | None) -> None:
        self.run = self.run._replace(status=status, finished=time.time(), failed_node=failed_node, error=error)
        self.active.clear()
        self.catch_up(now=True)

    def _flush(self, *, final: bool) -> None:
        ledger = self.plan.ledger
        for node_id, executions in self._executions.items():
            self._bytes += ledger.history.add_steps(self.run.run_id, node_id, executions)
        for definition in self._outdated:
            ledger.results.outdate(definition)
        self._executions, self._outdated = {}, set()
        if self.active != self._stored_active:
            self._stored_active = dict(self.active)
            ledger.history.set_active(self.run.run_id, self.active)
        self.plan.world.settle(final)
        self._note_need()
        before, self.run = (
            self.run,
            self.run._replace(
                steps_total=self.total,
                steps_executed=self.executed,
                steps_cached=self.cached,
                bytes=self._bytes + self._log_bytes,
            ),
        )
        if self.run != before or self.run.finished or not self._flushed:
            ledger.history.save(self.run)
        ledger.database.flush()
        while self._claims:
            ledger.locks.release(self._claims.pop())
        self._flushed = time.monotonic()
        self.flushed()
        self.emit("progress", total=self.total, executed=self.executed, cached=self.cached)

    def _note_need(self) -> None:
        """That of a run that was cut short stays, and makes a later one clear what it left."""
        plan, run = self.plan, self.run
        if not self._flushed and not run.finished:
            cone, heads = plan.graph.cone(plan.goal.wanted), plan.ledger.heads.all()
            held = {heads[node.id].definition for node in cone if node.id in heads}
            plan.ledger.eviction.note_need(run.run_id, run.started, held.union(node.definition for node in cone))
        elif self._flushed and run.finished and (run.status in ("success", "failed") or not self.tallies):
            plan.ledger.eviction.drop_need(run.run_id)
