"""The warnings that a command gives before anything runs."""

from collections.abc import Iterator, Sequence
from typing import Any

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
