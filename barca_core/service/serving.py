"""What a command that outlives its runs needs beyond `execute`."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from barca_core.metadata.history import Run
from barca_core.metadata.locks import Locks
from barca_core.model.digests import digest_of
from barca_core.model.errors import BarcaError
from barca_core.model.events import Listener
from barca_core.model.nodes import Node
from barca_core.model.results import Artifact, Result
from barca_core.model.tuples import NamedTuple
from barca_core.scheduler.cancel import Cancel
from barca_core.scheduler.capacity import Capacity
from barca_core.scheduler.run_context import RunContext
from barca_core.service.requests import Request, command_of, resolve
from barca_core.service.running import Finished, execute, shown_as
from barca_core.service.session import Session
from barca_core.service.workspace import Workspace

_LOCK_POLL_SECONDS = 0.01
# By node and then by label, which is "" for a node without partitions.
Outputs = dict[str, dict[str, Artifact]]


class RunSummary(NamedTuple):
    """What history says that a run was asked to do, and by whom."""

    command: str
    target: str | None
    triggered_by: str


class RunOutcome(NamedTuple):
    """How a run on a server ended."""

    # The command's JSON, with the error's `envelope` if there is one.
    report: dict[str, Any]
    # The artifacts behind its `final_output`.
    artifacts: Outputs


class RunControl:
    """Lets one thread stop a run that another executes, or has yet to."""

    def __init__(self) -> None:
        self._cancel = Cancel()

    @property
    def is_stopping(self) -> bool:
        return self._cancel.requests > 0

    def stop(self, error: BarcaError | None = None) -> None:
        """Interrupt its steps or, the second time, kill them. The run ends with `error`, or else as cancelled."""
        self._cancel.error = error or self._cancel.error
        self._cancel.request()


class ConcurrentRunner:
    """Executes runs, from any number of threads, with at most `capacity` weight going over all of them."""

    def __init__(self, capacity: int | None) -> None:
        self._capacity = Capacity(capacity) if capacity else None

    def execute(self, session: Session, request: Request, listener: Listener, control: RunControl) -> RunOutcome:
        """A step's failure is in the outcome; any other error is raised."""
        session.cancel, session.capacity = control._cancel, self._capacity
        finished, artifacts = execute_for_client(session, request, listener)
        failure = {"envelope": finished.error.envelope()} if finished.error else {}
        return RunOutcome(finished.report | failure, artifacts)


class ServerLease:
    """A server's name, which a project's other servers can see to be alive until it is closed or its process ends."""

    def __init__(self, workspace: Workspace) -> None:
        self.name = os.urandom(6).hex()
        with workspace.session() as session:
            self._project = session.project
        self._locks = Locks(self._project)

    def take(self) -> None:
        """Also creates the environment's folder. After `close`, it may be taken again."""
        self._project.make_folder(self._project.state)
        self._locks.take(f"server {self.name}")

    def is_alive(self, name: str) -> bool:
        return self._locks.is_held(f"server {name}")

    @contextmanager
    def exclusively(self, purpose: str) -> Iterator[None]:
        """Waits until no other server is inside a block with the same purpose."""
        while not (lock := self._locks.take(purpose)):
            time.sleep(_LOCK_POLL_SECONDS)
        try:
            yield
        finally:
            self._locks.release(lock)

    def close(self) -> None:
        self._locks.close()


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


def record_unstarted(session: Session, run_id: str, summary: RunSummary, status: str, error: str) -> None:
    """Put a run that ended before it began into history."""
    metadata = session.metadata(create=True)
    if not metadata.history.run(run_id):
        now = time.time()
        run = Run(run_id, summary.command, summary.target or "", summary.triggered_by, started=now)
        metadata.history.save(run._replace(status=status, finished=now, error=error))
        metadata.database.flush()


def nodes_of(session: Session, request: Request) -> list[Node]:
    """All that a request may run. A mistake in it is raised."""
    goal = resolve(request, session)
    if request.params:
        session.project_with_params()
    return session.graph.cone(goal.targets)


def code_of(session: Session, request: Request) -> str:
    """A digest of all the code that a request may run."""
    return digest_of(*[node.definition for node in nodes_of(session, request)])


def succeeded_after(session: Session, node: Node, run_id: str) -> bool:
    """Whether, in a run that ended after this one, the node's steps succeeded, or it was asked for and served."""
    # A name that several nodes share doesn't say which of them was meant.
    others = (each for each in session.graph.nodes.values() if each.id != node.id)
    names = {node.name, node.function} - {name for each in others for name in (each.name, each.function)}
    history = session.metadata().history
    return history.has_served_after(run_id, [node.id, *names]) or history.has_executed_after(run_id, node.id)
