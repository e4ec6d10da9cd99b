"""One node's part of the state of a run. Only `SchedulerState` changes it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from barca_core.model.nodes import Node


class RowMapping(Protocol):
    """The part of an input mapping that readiness needs."""

    def dependent_rows(self, source_row: int) -> Sequence[int]: ...


# A node waits for its inputs, is open while its rows are decided and run, is closed after FINISH, and is then done.
WAITING, OPEN, CLOSED, DONE = range(4)


class NodeState:
    """Where one node and its steps stand."""

    # Most nodes of a cached run never get rows, so these start as shared defaults.
    phase = WAITING
    # The inputs that need only be open for it to be planned, and how many of all its inputs are not done.
    keyed_inputs: Collection[str] = ()
    unmet = 0
    # Rows that have not ended, those of them that are queued or running, and jobs that are writing its sinks.
    unfinished = running = exporting = 0
    # It waits for another command, a step of it found an input unusable, or it must be planned again.
    deferred = lost_input = outdated = False
    needs_export = False
    # A worker has begun its step ahead of the decision.
    under_way = False
    # How its rows need one another, with `previous()`.
    own_mappings: Sequence[RowMapping] = ()

    gate: "NodeState | None" = None

    def __init__(self, node: Node, *, exports: bool, is_gate: bool = False) -> None:
        self.node = node
        self.exports = exports
        self.is_gate = is_gate
        self.inputs: list[NodeState] = []
        self.consumers: list[NodeState] = []

    def open(self, rows: int) -> None:
        self.phase, self.unfinished = OPEN, rows
        self.needs_export = self.exports
        # For each row that waits, for how many upstream rows; and the rows that wait for none and are undecided.
        self.waits: dict[int, int] = {}
        self.ready: list[int] = []
        # The rows that consumers may not use yet, and those of them that wait for a sink or are being written to one.
        self.unpublished = set(range(rows))
        self.unexported: list[int] = []
        self.in_export: list[int] = []
        self.subscribers: list[tuple[NodeState, RowMapping]] = []

    def release(self, mapping: RowMapping, source_rows: Iterable[int]) -> None:
        """These upstream rows have ended, so the rows that waited only for them are ready."""
        waits = self.waits
        for source_row in source_rows:
            for row in mapping.dependent_rows(source_row):
                waits[row] -= 1
                if not waits[row]:
                    self.ready.append(row)
