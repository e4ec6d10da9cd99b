"""What a command that outlives its runs needs beyond `execute`."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from barca_core.cache.artifacts import path_of
from barca_core.graph.graph import Graph
from barca_core.metadata.history import Run
from barca_core.metadata.locks import Locks
from barca_core.model.digests import digest_file, digest_of
from barca_core.model.events import Listener
from barca_core.model.nodes import Node
from barca_core.model.results import Artifact, Result
from barca_core.project.project import Project, find_project
from barca_core.scheduler.cancel import Cancel
from barca_core.scheduler.capacity import Capacity
from barca_core.scheduler.run_context import RunContext
from barca_core.service.requests import Request, command_of, resolve
from barca_core.service.running import Finished, execute, shown_as
from barca_core.service.session import Session

__all__ = ["Cancel", "Capacity", "Graph", "Locks", "Outputs", "Project", "find_project"]

_BY_HAND = ("manual", "api", "client")
# By node and then by label, which is "" for a node without partitions.
Outputs = dict[str, dict[str, Artifact]]


def execute_for_client(session: Session, request: Request, listener: Listener) -> tuple[Finished, Outputs]:
    """As `execute`, with the artifacts behind `final_output`."""
    usual = shown_as(request, command_of(request, session.graph))
    shown: set[bytes] = set()
    run_contexts: list[RunContext] = []

    def show(run_context: RunContext, results: Sequence[bytes]) -> list[Any]:
        entries = usual(run_context, results)
        shown.update(results)
        run_contexts.append(run_context)
        return entries

    finished = execute(session, request, listener, detailed=True, show=show)
    artifacts: Outputs = {}
    for node_id in reversed(run_contexts[0].plan.goal.targets) if run_contexts else ():
        served = run_contexts[0].plan.served.get(node_id)
        if shown and served and served.data_version:
            rows = zip(served.table.labels, served.table.results, strict=True)
            if found := {label: Result.of(packed).artifact for label, packed in rows if packed in shown}:
                artifacts[node_id] = found
                shown.difference_update(served.table.results)
    return finished, artifacts


def is_intact(project: Project, artifact: Artifact) -> bool:
    try:
        return digest_file(path_of(project.state, artifact)) == artifact.digest
    except OSError:
        return False


def record_unstarted(session: Session, run_id: str, facts: Mapping[str, Any], status: str, error: str) -> None:
    """Put a run that ended before it began into history. `facts` has its command, target and triggered_by."""
    metadata = session.metadata(create=True)
    if not metadata.history.run(run_id):
        now = time.time()
        run = Run(run_id, facts["command"], facts["target"] or "", facts["triggered_by"], started=now)
        metadata.history.save(run._replace(status=status, finished=now, error=error))
        metadata.database.flush()


def nodes_of(session: Session, request: Request) -> list[Node]:
    """All that a request may run. A mistake in it is raised."""
    return session.graph.cone(resolve(request, session.graph, session.host.registry).targets)


def code_of(session: Session, request: Request) -> str:
    """A digest of all the code that a request may run."""
    return digest_of(*[node.definition for node in nodes_of(session, request)])


def succeeded_by_hand(session: Session, node: Node, since: float) -> bool:
    names = [node.id, node.name, node.function, *[""] * (not node.traits.acts)]
    return bool(
        session.metadata().history.runs(1, statuses=["success"], targets=names, since=since, triggers=_BY_HAND)[1]
    )
