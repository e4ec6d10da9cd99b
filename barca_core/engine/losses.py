"""Artifacts that turned out to be missing, damaged or unloadable, and so are computed again in another pass."""

from collections.abc import Collection, Iterable

from barca_core.cache.heads import is_pinnable
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import listed
from barca_core.engine.recorder import Recorder


class Losses:
    def __init__(self, plan: Plan, recorder: Recorder) -> None:
        self._plan = plan
        self._recorder = recorder
        # Those found in this pass, with why. The plan learns of them when the pass ends.
        self._found: dict[bytes, str] = {}
        self._before: set[bytes] = set()

    def add(self, results: Iterable[bytes], why: str) -> bool:
        """False if computing them again has been tried and did not help. With no reason, there is no warning."""
        new = [result for result in results if result not in self._before]
        self._found.update(dict.fromkeys(new, why))
        return bool(new)

    def apply(self) -> bool:
        """Whether there is anything for another pass to compute."""
        if not self._found:
            return False
        plan, found = self._plan, self._found
        rows: dict[str, list[int]] = {}
        for node_id, served in plan.served.items():
            rows[node_id] = [row for row, result in enumerate(served.table.results) if result in found]
            plan.lost.setdefault(node_id, set()).update(served.table.results[row] for row in rows[node_id])
        plan.spread_losses(rows)
        for node_id, lost in plan.lost.items():
            if new := lost - self._before:
                self._forget(node_id, new)
        self._before.update(found, *plan.lost.values())
        self._found = {}
        return True

    def _forget(self, node_id: str, lost: Collection[bytes]) -> None:
        plan = self._plan
        node, table = plan.graph.nodes[node_id], plan.served[node_id].table
        labels = [label for label, result in zip(table.labels, table.results, strict=True) if result in lost]
        for label in labels:
            plan.fresh.get(node_id, {}).pop(label, None)
        if why := self._found.get(next(iter(lost)), "it is missing or damaged"):
            which = f" for {listed(labels)}" if node.dimensions else ""
            pinned = "pinned" if is_pinnable(node) else "stored"
            message = f"the {pinned} result of {node_id}{which} can't be used ({why}), so it is computed again"
            self._recorder.warn("artifact_lost", node_id, message)
