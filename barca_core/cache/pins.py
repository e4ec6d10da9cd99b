"""Keeps a run from replacing a pinned result that it was not asked to refresh."""

from collections.abc import Collection
from contextlib import suppress

from barca_core.cache.artifacts import path_of
from barca_core.cache.decision import Decision
from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import listed
from barca_core.model.errors import InfraError
from barca_core.model.results import Result


def refuse_lost_pin(plan: Plan, node_id: str, lost: Collection[bytes], why: str) -> None:
    """Raise if any of these results, which can't be used, is pinned. Computing it again might give another value."""
    node = plan.graph.nodes[node_id]
    if not lost or not (decision := plan.decisions.get(node_id)):
        return
    table, policy = plan.served[node_id].table, decision.policy
    pinned = range(len(table.labels)) if is_pinnable(node) else sorted(policy.pinned)
    if labels := [table.labels[row] for row in pinned if table.results[row] in lost and not policy.refreshes(row)]:
        which = f" for {listed(labels)}" if node.dimensions else ""
        restore = "Try again once the remote can be reached" if plan.remote else "Restore it from a backup"
        keys = ", with --partition to keep its other keys" if node.dimensions else ""
        raise InfraError(
            f"The pinned result of {node_id}{which} can't be used: {why}.",
            f"{restore}, or replace the pin with `barca get {node.name} --refresh {node.name}`{keys}.",
        )


class PinProtector:
    """Keeps a run from replacing an artifact that another node with the same definition has pinned."""

    def __init__(self, plan: Plan) -> None:
        self._metadata = plan.metadata
        self._state = plan.project.state
        # By definition, the nodes that have pinned a result of it.
        self._pinned: dict[str, list[str]] = {}
        for latest in plan.metadata.latest_results.all().values():
            if latest.pinned or ((node := plan.graph.nodes.get(latest.node)) and is_pinnable(node)):
                self._pinned.setdefault(latest.definition, []).append(latest.node)

    def protect(self, decision: Decision) -> None:
        """Give other nodes' pinned artifacts names of their own, where this run would replace them."""
        for other in self._pinned.get(decision.node.definition, ()):
            if other != decision.node.id:
                self._set_apart(other, decision.earlier)

    def _set_apart(self, node_id: str, replaced: Collection[str]) -> None:
        latest_results = self._metadata.latest_results
        latest_results.reread(node_id)
        if loaded := latest_results.load(node_id):
            latest, table = loaded
            results = [_apart(self._state, packed, replaced) if packed else packed for packed in table.results]
            if results != table.results:
                latest_results.save(latest._replace(page=b""), table._replace(results=results))
                self._metadata.database.flush()


def _apart(state: str, packed: bytes, replaced: Collection[str]) -> bytes:
    from shutil import copyfile

    result = Result.of(packed)
    if result.run_hash in replaced and result.digest not in result.path:
        own = result._replace(path=result.path.replace(result.run_hash, f"{result.run_hash}.{result.digest}"))
        with suppress(FileNotFoundError):
            copyfile(path_of(state, result), path_of(state, own))
            return own.packed()
    return packed
