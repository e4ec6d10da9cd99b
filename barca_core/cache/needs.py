"""What the steps that must run need of the results above them, and which of those can't serve as they are."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from barca_core.cache.decision import Decision
from barca_core.cache.plan import Plan


def loaded_by(decision: Decision, rows: Collection[int]) -> Iterator[bytes]:
    """The results whose values these rows receive."""
    for mapping in decision.mappings:
        if mapping.edge.loaded:
            yield from map(mapping.source.table.results.__getitem__, mapping.source_rows(rows))


def spread_losses(plan: Plan, running: Mapping[str, Collection[int]]) -> None:
    """Mark as lost each damaged artifact that these rows need, and so on upwards."""
    rows = {node_id: set(wanted) for node_id, wanted in running.items()}
    for node in reversed(plan.graph.nodes.values()):
        # Those of `previous()` are last, and may add to the rows that need the others.
        for mapping in reversed(plan.mappings(node)) if rows.get(node.id) and node.id in plan.served else ():
            source, results, asking = mapping.edge.node, mapping.source.table.results, rows[node.id]
            while asking and mapping.edge.loaded:
                needed = set(mapping.source_rows(asking)).difference(rows.get(source, ()))
                if plan.remote and plan.remote.stores_results:
                    plan.artifacts.fetch(results[row] for row in needed)
                if damaged := {row for row in needed if results[row] and not plan.artifacts.intact(results[row])}:
                    plan.lose(source, {results[row] for row in damaged})
                    rows.setdefault(source, set()).update(damaged)
                asking = damaged if source == node.id else set()


def spoiled_inputs(plan: Plan, decision: Decision, running: Collection[int]) -> dict[str, set[bytes]]:
    """Results above the rows to run that left a file behind, which a later step then removed or rewrote."""
    node, spoiled = decision.node, dict[str, set[bytes]]()
    for source, rows in _rows_above(plan, decision, running):
        above, fresh = plan.decisions[source], plan.fresh.get(source, {})
        table, scope = above.served.table, above.hash_inputs.scope
        for row in rows:
            if table.labels[row] not in fresh and plan.dependencies.spoiled(scope, table.traces[row], node.id):
                spoiled.setdefault(source, set()).add(table.results[row])
    return spoiled


def _rows_above(plan: Plan, decision: Decision, running: Collection[int]) -> Iterator[tuple[str, Iterable[int]]]:
    """The rows of its inputs, and those further up whose files are overwritten, since a path can be handed down."""
    node = decision.node
    for mapping in decision.mappings:
        if (above := plan.decisions.get(mapping.edge.node)) and above.traces:
            yield mapping.edge.node, set(mapping.source_rows(running))
    overwritten = plan.dependencies.overwritten
    for source in overwritten.difference(node.upstream) if overwritten else ():
        if (above := plan.decisions.get(source)) and above.traces and plan.is_upstream(source, node.id):
            if node.dimensions and above.node.dimensions == node.dimensions:
                labels = {decision.served.keys.labels[row] for row in running}
                yield source, [row for row, label in enumerate(above.served.keys.labels) if label in labels]
            else:
                yield source, range(above.served.rows)
