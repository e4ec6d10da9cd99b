"""What the steps that must run need of the results above them, and which of those can't serve as they are."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from barca_core.cache.decision import Decision
from barca_core.cache.hashes import rows_of
from barca_core.cache.plan import Plan
from barca_core.model.nodes import Node


def loaded_by(plan: Plan, node: Node, rows: Collection[int]) -> Iterator[bytes]:
    inputs = _inputs_of(plan, node, rows, loaded=True)
    return (plan.served[source].table.results[row] for source, needed in inputs for row in needed)


def spread_losses(plan: Plan, running: Mapping[str, Collection[int]]) -> None:
    """Mark as lost each damaged artifact that these rows need, and so on upwards."""
    rows = {node_id: set(wanted) for node_id, wanted in running.items()}
    for node in reversed(plan.graph.nodes.values()):
        if rows.get(node.id) and node.id in plan.served:
            for source, needed in _inputs_of(plan, node, rows[node.id], loaded=True):
                results = plan.served[source].table.results
                if plan.remote and plan.remote.keeps:
                    plan.artifacts.fetch(results[row] for row in needed if row not in rows.get(source, ()))
                for row in needed:
                    if results[row] and row not in rows.get(source, ()) and not plan.artifacts.intact(results[row]):
                        plan.lost.setdefault(source, set()).add(results[row])
                        rows.setdefault(source, set()).add(row)


def spoiled_inputs(plan: Plan, decision: Decision, running: Collection[int]) -> dict[str, set[bytes]]:
    """Results above the rows to run that left a file behind, which a later step then removed or rewrote."""
    node, spoiled = decision.node, dict[str, set[bytes]]()
    sources = list(_further_above(plan, decision, running))
    if any(edge.node in plan.decisions and plan.decisions[edge.node].traces for edge in node.inputs):
        sources += _inputs_of(plan, node, running, loaded=False)
    for source, rows in sources:
        above, fresh = plan.decisions[source], plan.fresh.get(source, {})
        if above.traces:
            table = above.served.table
            for row in rows:
                if table.labels[row] not in fresh and plan.dependencies.spoiled(
                    above.hash_inputs.scope, table.traces[row], node.id
                ):
                    spoiled.setdefault(source, set()).add(table.results[row])
    return spoiled


def _further_above(plan: Plan, decision: Decision, running: Collection[int]) -> Iterator[tuple[str, Iterable[int]]]:
    """The rows beyond its inputs whose files are overwritten. A path can be handed down, or simply known."""
    node = decision.node
    for source in plan.dependencies.overwritten.difference(node.upstream):
        if (served := plan.served.get(source)) and plan.is_upstream(source, node.id):
            if node.dimensions and plan.graph.nodes[source].dimensions == node.dimensions:
                labels = {decision.served.keys.labels[row] for row in running}
                yield source, [row for row, label in enumerate(served.keys.labels) if label in labels]
            else:
                yield source, range(served.rows)


def _inputs_of(plan: Plan, node: Node, rows: Collection[int], *, loaded: bool) -> Iterator[tuple[str, Iterable[int]]]:
    """The rows of other nodes that these rows depend on, or only those whose values they load."""
    for edge in node.inputs:
        if (source := plan.served.get(edge.node)) and (edge.loaded or not loaded):
            if edge.mode == "key":
                mapped = rows_of(node, plan.served[node.id].keys, source)
                yield edge.node, {mapped[row] for row in rows}
            else:
                yield edge.node, range(source.rows)
