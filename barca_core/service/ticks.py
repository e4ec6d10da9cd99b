"""What a tick leaves undone."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import listed
from barca_core.model.errors import UsageError
from barca_core.model.nodes import Node
from barca_core.service.reports import MOST_KEYS_NAMED


def unpinned_warnings(plan: Plan) -> Iterator[dict[str, Any]]:
    """One for each Manual asset, in the tick or just below it, that has keys with no pinned result."""
    reached = set(plan.goal.targets)
    for node in filter(is_pinnable, plan.graph.sound()):
        if (node.id in plan.served or not reached.isdisjoint(node.upstream)) and (labels := _unpinned(plan, node)):
            which = f" for {listed(labels)}" if node.dimensions else ""
            message = (
                f"{node.id} has no pinned result{which}, and a tick never runs a Manual asset. "
                f"`barca get {node.name}` computes it"
            )
            yield {"kind": "not_pinned", "node": node.id, "message": message, "keys": labels[:MOST_KEYS_NAMED]}


def _unpinned(plan: Plan, node: Node) -> list[str]:
    # A mistake in the keys of a node that the tick doesn't need is not the tick's.
    with suppress(UsageError):
        if plan.is_pinned(node) and (keys := plan.partitions.keys(node, plan.served)):
            loaded = plan.metadata.latest_results.load(node.id)
            rows = zip(loaded[1].labels, loaded[1].results, strict=True) if loaded else ()
            pinned = {label for label, result in rows if result}
            return [label for label in keys.labels if label not in pinned]
    return []
