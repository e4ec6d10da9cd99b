"""Writes a run into metadata.db, a fraction of a second behind, and tells the listener about it."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from barca_core.cache.decision import Decision
from barca_core.cache.keys import step_id
from barca_core.cache.reasons import NEVER_RAN
from barca_core.metadata.failures import Failure, FailureKind
from barca_core.metadata.history import Execution, Run, UnfinishedNode
from barca_core.metadata.metadata import Metadata
from barca_core.model.events import Listener
from barca_core.model.messages import Fault
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.scheduler.run_log import RunLog

_FLUSH_SECONDS = 0.2


class NodeStats:
    """What a run did about one node that had steps to run."""

    def __init__(self) -> None:
        self.reason = NEVER_RAN
        self.attempts = 0
        self.seconds = 0.0
        # By label, and "" for a fault of the whole node.
        self.faults: dict[str, Fault] = {}
        self.executed: list[str] = []


class RunRecorder:
    """The record of one run: its events, warnings, counts, results and history."""

    def __init__(self, run: Run, metadata: Metadata, listener: Listener, *, detailed: bool) -> None:
        """Without `detailed`, no event is made for each step."""
        self.run = run
        self.detailed = detailed
        self.log = RunLog(metadata.history, run.run_id, self.emit)
        self.node_stats: dict[str, NodeStats] = {}
        self.warnings: list[dict[str, Any]] = []
        # The first step that failed.
        self.failure: tuple[str, Fault] | None = None
        self.executed = 0
        # By node, how many steps it has, and how many of them were served from the cache.
        self.total: dict[str, int] = {}
        self.cached: dict[str, int] = {}
        # When each node that is being worked on started.
        self.active: dict[str, float] = {}
        self._unfinished: dict[str, UnfinishedNode] = {}
        self._metadata = metadata
        self._listener = listener
        self._executions: dict[str, list[Execution]] = {}
        self._outdated: set[str] = set()
        self._bytes = 0
        self._flushed = 0.0

    @property
    def is_behind(self) -> bool:
        return time.monotonic() - self._flushed > _FLUSH_SECONDS

    def start(self) -> None:
        self._metadata.mark_live(self.run.run_id)
        self.emit("run_started", command=self.run.command, target=self.run.target)

    def emit(self, kind: str, /, **details: Any) -> None:
        self._listener({"type": kind, "run_id": self.run.run_id, **details})

    def warn(self, kind: str, node: str | None, message: str, **details: Any) -> None:
        warning = {"kind": kind, "node": node, **details, "message": message}
        self.warnings.append(warning)
        self.emit("warning", **warning)

    def stats(self, node: Node) -> NodeStats:
        return self.node_stats.get(node.id) or self.node_stats.setdefault(node.id, NodeStats())

    def faults(self, node: Node) -> Mapping[str, Fault]:
        return stats.faults if (stats := self.node_stats.get(node.id)) else {}

    def stored(self, decision: Decision, result: Result, packed: bytes) -> None:
        node, scope = decision.node, decision.hash_inputs.scope
        replaces, cached = result.run_hash in decision.earlier, node.traits.cached
        self._metadata.results.add(
            node.definition,
            result,
            packed,
            may_replace=replaces or not cached,
            scope=scope,
            shared="" if cached else None,
        )
        if replaces:
            self._outdated.add(node.definition)

    def ended(self, decision: Decision, label: str, attempts: int, seconds: float, fault: Fault | None) -> None:
        """A step has made its last attempt."""
        node, failures = decision.node, self._metadata.failures
        stats = self.stats(node)
        stats.executed.append(label)
        stats.attempts = max(stats.attempts, attempts)
        stats.seconds += seconds
        self.executed += 1
        execution = Execution(label, attempts, time.time() - seconds, seconds, fault and fault.message)
        self._executions.setdefault(node.id, []).append(execution)
        if fault:
            self.failed(node, label, fault, FailureKind.REFRESH if decision.policy.refresh else FailureKind.STEP)
            return
        if label in failures.of(node.id):
            failures.remove(node.id, [label])
        if self.detailed:
            self.emit("step_finished", node_id=step_id(node.id, label), ok=True, elapsed_seconds=seconds)

    def failed(self, node: Node, label: str, fault: Fault, kind: FailureKind) -> None:
        step = step_id(node.id, label)
        self.stats(node).faults[label] = fault
        if node.blocking:
            self.failure = self.failure or (step, fault)
        failure = Failure(time.time(), node.definition, fault.message, kind, self.run.run_id)
        self._metadata.failures.add(node.id, label, failure)
        self.log.write(step, "stderr", fault.traceback or fault.message, show=False)
        self.emit("step_finished", node_id=step, ok=False, error=fault.message, traceback=fault.traceback)

    def closed(self, node: Node, *, stopped: bool) -> None:
        """No more of its steps will run. If the run was `stopped`, history keeps that some were left."""
        if not stopped or len(self.stats(node).executed) >= self._steps_of(node.id):
            self.active.pop(node.id, None)

    def stopping(self, why: str, steps: Sequence[str]) -> None:
        """The run is about to interrupt these steps, and wait for them."""
        self.run = self.run._replace(error=why)
        self._metadata.history.save(self.run)
        self.emit("stopping", steps=list(steps), message=why)

    def end(self, status: str, failed_node: str | None, error: str | None) -> None:
        self.run = self.run._replace(status=status, finished=time.time(), failed_node=failed_node, error=error)

    def flush(self) -> None:
        """Commit all that has been recorded."""
        metadata, before = self._metadata, self.run
        for node_id, executions in self._executions.items():
            self._bytes += metadata.history.add_steps(before.run_id, node_id, executions)
        for definition in self._outdated:
            metadata.results.outdate(definition)
        self._executions, self._outdated = {}, set()
        unfinished = {node: UnfinishedNode(since, self._steps_of(node)) for node, since in self.active.items()}
        if unfinished != self._unfinished:
            self._unfinished = unfinished
            metadata.history.set_unfinished(before.run_id, unfinished)
        self.log.flush()
        total, cached = sum(self.total.values()), sum(self.cached.values())
        self.run = before._replace(
            steps_total=total, steps_executed=self.executed, steps_cached=cached, bytes=self._bytes + self.log.bytes
        )
        if self.run != before or self.run.finished or not self._flushed:
            metadata.history.save(self.run)
        metadata.database.flush()
        self._flushed = time.monotonic()
        self.emit("progress", total=total, executed=self.executed, cached=cached)

    def _steps_of(self, node_id: str) -> int:
        return self.total[node_id] - self.cached.get(node_id, 0)
