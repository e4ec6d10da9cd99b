"""Makes commands that need the same result compute it once: one holds a claim, and the others wait."""

import time

from barca_core.cache.decision import Decision
from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.plan import Plan
from barca_core.metadata.locks import Lock
from barca_core.model.nodes import Node
from barca_core.scheduler.recorder import Recorder

# With more keys to run than this, the whole node is claimed.
_MOST_KEYS = 32
_RETRY_SECONDS = 0.03


class Claims:
    def __init__(self, plan: Plan, recorder: Recorder) -> None:
        self._plan = plan
        self._recorder = recorder
        self._env = plan.project.env
        self._held: dict[str, Lock] = {}
        self._ever_held: set[str] = set()
        # By node, what it would claim.
        self.waiting: dict[str, tuple[str, list[str] | None]] = {}
        self._announced: set[str] = set()
        self._retried = 0.0
        self._version = plan.metadata.database.version()

    def take(self, decision: Decision) -> bool:
        """If this fails, the node comes back from `due`."""
        node, labels = decision.node, decision.served.keys.labels
        # The first result of a Manual asset is everyone's, whatever code or inputs they have for it.
        name = f"result {self._env} {node.id if is_pinnable(node) else decision.hash_inputs.scope}"
        members = [labels[row] for row in decision.todo] if len(decision.todo) <= _MOST_KEYS else None
        if lock := self._plan.metadata.locks.take(name, members):
            self._held[node.id] = lock
            self._ever_held.add(name)
            return True
        self.waiting[node.id] = name, members
        # Two nodes of one command can be the same function, and then one waits for the other.
        if name not in self._ever_held and node.id not in self._announced:
            self._announced.add(node.id)
            self._recorder.emit("waiting", node_id=node.id)
        return False

    def due(self) -> list[Node]:
        """The waiting nodes whose claims have been released, by a command that finished or died."""
        if not self.waiting or time.monotonic() - self._retried < _RETRY_SECONDS:
            return []
        self._retried = time.monotonic()
        locks, free = self._plan.metadata.locks, []
        for node_id, claim in list(self.waiting.items()):
            if lock := locks.take(*claim):
                locks.release(lock)
                del self.waiting[node_id]
                free.append(self._plan.graph.nodes[node_id])
        if free:
            self._plan.metadata.catch_up()
            self._plan.dependencies.forget()
        return free

    def may_have_missed(self) -> bool:
        """Whether another command has stored something lately, perhaps the result that was just claimed."""
        before, self._version = self._version, self._plan.metadata.database.version()
        if before != self._version:
            self._plan.metadata.reads.forget_baselines()
            self._plan.dependencies.forget()
        return before != self._version

    def hand_over(self, node: Node) -> Lock | None:
        return self._held.pop(node.id, None)

    def release(self, node: Node) -> None:
        if lock := self.hand_over(node):
            self._plan.metadata.locks.release(lock)
