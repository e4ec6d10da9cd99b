"""Identical functions share results. When one is computed again, that must not overwrite what another has pinned."""

from collections.abc import Collection
from contextlib import suppress

from barca_core.cache.artifacts import path_of
from barca_core.cache.decision import Decision
from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.plan import Plan
from barca_core.model.results import Result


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
