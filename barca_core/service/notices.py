"""The warnings that a command gives before anything runs."""

from collections.abc import Iterable, Iterator
from typing import Any

from barca_core.model.nodes import Node
from barca_core.service.session import Session


def notices(session: Session, nodes: Iterable[Node]) -> Iterator[dict[str, Any]]:
    yield from session.warnings
    for fault in session.host.registry.faults:
        yield {"kind": "plugin_failed", "node": None, "message": f"the {fault}"}
    for problem in session.graph.problems:
        message = f"{problem.error().message} (Going on without the nodes that it affects.)"
        yield {"kind": "broken_file", "node": None, "file": problem.file, "message": message}
    for node in nodes:
        for param in node.unused:
            message = (
                f"{node.place}: '{node.name}' never uses its input '{param}', which is loaded all the same. "
                f"Remove it, or rename it '_{param}' if it is only for ordering"
            )
            yield {"kind": "unused_input", "node": node.id, "param": param, "message": message}
