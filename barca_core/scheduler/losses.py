"""Artifacts that turned out to be missing, damaged or unloadable, and so are computed again in another pass."""

from collections.abc import Collection, Iterable

from barca_core.cache.artifacts import UNUSABLE
from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import listed
from barca_core.model.nodes import Node
from barca_core.scheduler.recorder import Recorder


class Losses:
    def __init__(self, plan: Plan, recorder: Recorder) -> None:
        self._plan = plan
        self._recorder = recorder
        # Those found in this pass, with why. The plan learns of them when the pass ends.
        self._found: dict[bytes, str] = {}
        self._before: set[bytes] = set()
        # Those whose files were missing or damaged, which another command may put right, and those that one did.
        self._absent: set[bytes] = set()
        self._repaired: set[bytes] = set()

    def add(self, results: Iterable[bytes], why: str) -> bool:
        """False if computing them again has been tried and did not help. With no reason, there is no warning."""
        new = [result for result in results if result not in self._before]
        self._found.update(dict.fromkeys(new, why))
        return bool(new)

    def apply(self) -> bool:
        """Whether there is anything for another pass to compute."""
        if not self._found:
            return False
        from barca_core.cache.needs import spread_losses

        plan, found = self._plan, self._found
        rows: dict[str, list[int]] = {}
        for node_id, served in plan.served.items():
            rows[node_id] = [row for row, result in enumerate(served.table.results) if result in found]
            plan.lost.setdefault(node_id, set()).update(served.table.results[row] for row in rows[node_id])
        spread_losses(plan, rows)
        # A result may have been adopted from the remote only just now.
        plan.metadata.database.flush()
        for node_id, lost in plan.lost.items():
            if new := lost - self._before:
                self._forget(node_id, new)
        self._before.update(found, *plan.lost.values())
        self._found = {}
        return True

    def drop_repaired(self, node: Node) -> bool:
        """Whether another command has computed some of the node's lost results again."""
        lost = self._plan.lost.get(node.id, set())
        repaired = {result for result in lost & self._absent if self._plan.artifacts.intact(result)}
        for results in (lost, self._absent, self._before):
            results -= repaired
        self._repaired |= repaired
        return bool(repaired)

    def _forget(self, node_id: str, lost: Collection[bytes]) -> None:
        plan = self._plan
        node, table = plan.graph.nodes[node_id], plan.served[node_id].table
        labels = [label for label, result in zip(table.labels, table.results, strict=True) if result in lost]
        for label in labels:
            plan.fresh.get(node_id, {}).pop(label, None)
        reasons = {result: self._found.get(result, UNUSABLE) for result in lost}
        self._absent |= {each for each in lost if reasons[each].endswith(("missing", "damaged"))} - self._repaired
        unexpected = lost if is_pinnable(node) else plan.metadata.eviction.expected(lost)
        if why := next((reasons[result] for result in unexpected), ""):
            which = f" for {listed(labels)}" if node.dimensions else ""
            pinned = "pinned" if is_pinnable(node) else "stored"
            message = f"the {pinned} result of {node_id}{which} can't be used ({why}), so it is computed again"
            self._recorder.warn("artifact_lost", node_id, message)
