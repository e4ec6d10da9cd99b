"""Artifacts that turn out to be missing, damaged or unloadable, and so are computed again."""

from collections.abc import Collection, Iterable

from barca_core.cache.artifacts import UNUSABLE
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import listed
from barca_core.scheduler.recorder import RunRecorder


class MissingArtifacts:
    """The results that one run has found unusable. It collects them, so that they are recovered together."""

    def __init__(self, plan: Plan, recorder: RunRecorder) -> None:
        self._plan = plan
        self._recorder = recorder
        # Those that the plan has yet to learn of, with why, and those that it has.
        self._found: dict[bytes, str] = {}
        self._recovered: set[bytes] = set()
        # Those whose files were missing or damaged, which another command may put right, and those that one did.
        self._absent: set[bytes] = set()
        self._repaired: set[bytes] = set()

    def untried(self, results: Iterable[bytes]) -> list[bytes]:
        """Those that have not been computed again already, in vain."""
        return [result for result in results if result not in self._recovered]

    def add(self, results: Iterable[bytes], why: str, *, absent: bool) -> None:
        """With no reason, there is no warning."""
        untried = self.untried(results)
        self._found.update(dict.fromkeys(untried, why))
        self._absent.update(untried if absent else ())

    def recover(self) -> list[str]:
        """Mark them as lost in the plan, with all that they need in turn. Returns the nodes to decide again."""
        from barca_core.cache.needs import spread_losses
        from barca_core.cache.pins import refuse_lost_pin

        plan, found = self._plan, self._found
        rows: dict[str, list[int]] = {}
        fresh = {result for results in plan.fresh.values() for result in results.values()}
        for node_id, served in plan.served.items():
            rows[node_id] = [row for row, result in enumerate(served.table.results) if result in found]
            plan.lose(node_id, {served.table.results[row] for row in rows[node_id]})
        spread_losses(plan, rows)
        # A result may have been adopted from the remote only just now.
        plan.metadata.database.flush()
        new = {node_id: results for node_id, lost in plan.lost.items() if (results := lost - self._recovered)}
        for node_id, results in new.items():
            why = next(filter(None, map(found.get, results)), UNUSABLE)
            refuse_lost_pin(plan, node_id, results - fresh, why)
        for node_id, results in new.items():
            self._warn(node_id, results)
        self._absent = self._absent.union(*(results - found.keys() for results in new.values())) - self._repaired
        self._recovered.update(found, *new.values())
        self._found = {}
        return list(new)

    def drop_repaired(self, node_id: str) -> set[bytes]:
        """Returns those of the node's lost results that another command has computed again."""
        if not (absent := self._absent.intersection(self._plan.lost.get(node_id, ()))):
            return absent
        repaired = set(filter(self._plan.artifacts.intact, absent))
        self._plan.regain(node_id, repaired)
        self._absent -= repaired
        self._recovered -= repaired
        self._repaired |= repaired
        return repaired

    def _warn(self, node_id: str, lost: Collection[bytes]) -> None:
        node, table = self._plan.graph.nodes[node_id], self._plan.served[node_id].table
        unexpected = self._plan.metadata.eviction.expected(lost)
        if why := next((self._found.get(result, UNUSABLE) for result in unexpected), ""):
            labels = [label for label, result in zip(table.labels, table.results, strict=True) if result in lost]
            which = f" for {listed(labels)}" if node.dimensions else ""
            message = f"the stored result of {node_id}{which} can't be used ({why}), so it is computed again"
            self._recorder.warn("artifact_lost", node_id, message)
