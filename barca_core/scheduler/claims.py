"""Makes commands that need the same result compute it once: one holds a claim, and the others wait."""

import time
from collections.abc import Callable, Collection

from barca_core.cache.decision import Decision
from barca_core.cache.latest_results import is_pinnable
from barca_core.metadata.locks import Lock, Locks

# With more keys to run than this, the whole node is claimed.
_MOST_KEYS = 32
_RETRY_SECONDS = 0.03


class Claims:
    """The locks that one run holds on the results that it is computing, and those that it waits for."""

    def __init__(self, locks: Locks, env: str) -> None:
        self._locks = locks
        self._env = env
        # By node, and then by name.
        self._held: dict[str, dict[str, Lock]] = {}
        self._ever_held: set[str] = set()
        # By node, the name and the labels that it would claim.
        self._wanted: dict[str, tuple[str, list[str] | None]] = {}
        self._retried = 0.0

    @property
    def waiting(self) -> bool:
        return bool(self._wanted)

    def holds(self, decision: Decision) -> bool:
        return decision.node.id in self._held and self._name(decision) in self._held[decision.node.id]

    def is_own(self, decision: Decision) -> bool:
        """Two nodes of one run can be the same function, and then one waits for the other."""
        return self._name(decision) in self._ever_held

    def request(self, decision: Decision, rows: Collection[int]) -> Lock | None:
        """Without the claim, the node comes back from `freed`."""
        name, labels = self._name(decision), decision.served.keys.labels
        members = [labels[row] for row in rows] if decision.node.dimensions and len(rows) <= _MOST_KEYS else None
        if lock := self._locks.take(name, members):
            self._held.setdefault(decision.node.id, {})[name] = lock
            self._ever_held.add(name)
        else:
            self._wanted[decision.node.id] = name, members
        return lock

    def wanted(self, node_id: str) -> tuple[str, list[str] | None]:
        """The lock that a node waits for: its name and members."""
        return self._wanted[node_id]

    def freed(self) -> list[str]:
        """The waiting nodes whose claims have been released, by a command that finished or died."""
        if not self._wanted or time.monotonic() - self._retried < _RETRY_SECONDS:
            return []
        self._retried, free = time.monotonic(), []
        for node_id, claim in list(self._wanted.items()):
            if lock := self._locks.take(*claim):
                self._locks.release(lock)
                del self._wanted[node_id]
                free.append(node_id)
        return free

    def release(self, keep: Callable[[str], bool]) -> None:
        """Call it once the results are committed, so that whoever waits finds them."""
        for node_id in [node_id for node_id in self._held if not keep(node_id)]:
            for lock in self._held.pop(node_id).values():
                self._locks.release(lock)

    def _name(self, decision: Decision) -> str:
        # The first result of a Manual asset is everyone's, whatever code or inputs they have for it.
        return f"result {self._env} {decision.node.id if is_pinnable(decision.node) else decision.hash_inputs.scope}"
