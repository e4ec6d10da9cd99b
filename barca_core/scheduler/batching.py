"""Groups the keys that must run into calls of the function, as `batch=` asks."""

from collections.abc import Iterable

from barca_core.cache.decision import Decision
from barca_core.scheduler.run_context import RunContext


def calls_of(run_context: RunContext, decision: Decision) -> Iterable[list[int]]:
    node, keys = decision.node, decision.served.keys
    rows = keys.in_declared_order(decision.todo)
    rule = 1 if node.batch is None else run_context.plan.goal.batch.get(node.id, node.batch)
    if rule == "groups":
        groups = run_context.ask(
            "groups", node, [keys.rows[row] for row in rows], node=node, doing=f"Batching the keys of '{node.name}'"
        )
        return [[rows[place] for place in group] for group in groups]
    size = rule if isinstance(rule, int) else len(rows)
    return (rows[start : start + size] for start in range(0, len(rows), size))
