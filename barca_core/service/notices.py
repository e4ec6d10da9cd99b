"""The warnings that a command gives before anything runs, and about what it has checked."""

from collections.abc import Iterator, Sequence
from typing import Any

from barca_core.cache.plan import Plan
from barca_core.model.nodes import Node
from barca_core.service.session import Session


def notices(session: Session, nodes: Sequence[Node], batch: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """`batch` holds the texts of `--batch`."""
    yield from session.warnings
    for fault in session.host.registry.faults:
        yield {"kind": "plugin_failed", "node": None, "message": f"the {fault}"}
    for kind, message in session.graph.warnings:
        yield {"kind": kind, "node": None, "message": message}
    for problem in session.graph.problems:
        message = f"{problem.error().message} (Going on without the nodes that it affects.)"
        yield {"kind": "broken_file", "node": None, "file": problem.file, "message": message}
    if batch and all(node.batch is None for node in nodes):
        message = "--batch has no effect, since no step here declares batch=. `barca docs partitions` shows how"
        yield {"kind": "unused_batch", "node": None, "message": message}
    for node in nodes:
        for param in node.unused:
            message = (
                f"{node.place}: '{node.name}' never uses its input '{param}', which is loaded all the same. "
                f"Remove it, or rename it '_{param}' if it is only for ordering"
            )
            yield {"kind": "unused_input", "node": node.id, "param": param, "message": message}


def unchecked(plan: Plan) -> Iterator[dict[str, Any]]:
    """One for each node with a result that was taken to be current without all of its reads being checked."""
    for node_id, reasons in plan.dependencies.unchecked.items():
        access, why = min(reasons.items())
        more = f" (and {len(reasons) - 1:,} more)" if len(reasons) > 1 else ""
        name = plan.graph.nodes[node_id].name
        message = (
            f"'{name}' may be out of date. It {plan.dependencies.kinds.describe(access)}{more}, "
            f"which could not be checked: {why}. `--refresh {name}` runs it again"
        )
        yield {"kind": "unchecked", "node": node_id, "message": message}
