"""The state of a run: which steps wait, which are ready and which have ended. It does no I/O.

The loop reports events by calling the methods of `SchedulerState`, and asks `next` for what to do. A node goes through

    PLAN     its keys become known, once the inputs that all keys share are done
    DECIDE   some rows' own inputs have ended, so each is served from the cache or run; this may come many times
    FINISH   every row has ended
    EXPORT   only with sinks, which consumers wait for; this too may come for a few rows at a time

An asset with blocking checks has a second state, its *gate*, which waits for those and then does the EXPORT.
A node starts again from PLAN if a result above it has to be computed again. Steps are rows, and never objects.
"""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum
from typing import Protocol

from barca_core.model.nodes import Node
from barca_core.model.tuples import NamedTuple
from barca_core.scheduler.node_state import CLOSED, DONE, OPEN, WAITING, NodeState, RowMapping


class Action(Enum):
    """What the loop is to do with a node."""

    PLAN = "plan"
    DECIDE = "decide"
    FINISH = "finish"
    EXPORT = "export"
    # Have the results that its steps could not load computed again.
    RECOVER = "recover"


class Instruction(NamedTuple):
    """One thing for the loop to do. It must report the matching event before it asks for another."""

    action: Action
    node: Node
    # None stands for all of them.
    rows: Sequence[int] | None = None


class Load(Protocol):
    """How busy the workers are."""

    @property
    def saturated(self) -> bool:
        """Whether enough work is queued."""

    @property
    def has_room(self) -> bool:
        """Whether a worker has nothing to do."""


class SchedulerState:
    """The one owner of a run's progress: events in, instructions out."""

    def __init__(self) -> None:
        self.nodes: dict[str, NodeState] = {}
        self._undone = 0
        # The nodes that may have an instruction. Those of `_new` add work, and those of `_early` have inputs running.
        self._urgent: OrderedDict[NodeState, None] = OrderedDict()
        self._new: OrderedDict[NodeState, None] = OrderedDict()
        self._early: OrderedDict[NodeState, None] = OrderedDict()
        # As `_early`, for nodes with periods: a key's chain is finished before more are started.
        self._eager: OrderedDict[NodeState, None] = OrderedDict()

    @property
    def finished(self) -> bool:
        return not self._undone

    @property
    def has_chains_to_continue(self) -> bool:
        """Whether keys may be ready that should go before those that are queued."""
        return bool(self._eager)

    def next(self, load: Load | None = None) -> Instruction | None:
        """What to do now. There is no load before there is a pool.

        Keys are taken ahead of the rest of their inputs only for an idle worker. So tiny steps are decided in bulk.
        """
        while queue := (
            self._urgent
            or self._eager
            or (self._new and not (load and load.saturated) and self._new)
            or (self._early and (not load or load.has_room) and self._early)
        ):
            if instruction := self._instruction(queue.popitem(last=False)[0], load):
                return instruction
        return None

    def is_outdated(self, node_id: str) -> bool:
        """Whether it is to be planned again, or its sinks written again, once its jobs have ended."""
        return self.nodes[node_id].outdated or self._exporter(node_id).outdated

    def waiting_rows(self, node_id: str) -> list[int]:
        """Those whose own inputs have not all ended."""
        return [row for row, count in self.nodes[node_id].waits.items() if count > 0]

    def line_below(self, node_id: str) -> Iterator[Node]:
        """In turn, each node that waits for the one before alone, where nothing else waits for that."""
        state = self.nodes[node_id]
        while len(state.consumers) == 1 and len((state := state.consumers[0]).inputs) == 1 and state.phase == WAITING:
            yield state.node

    def under_way(self, node_id: str) -> None:
        """Its step has begun, so it is planned as soon as it can be, however much is queued."""
        self.nodes[node_id].under_way = True

    def need(
        self, node: Node, inputs: Iterable[str], keyed_inputs: Collection[str] = (), *, gated: bool = False
    ) -> None:
        """The run needs this node, after these inputs that it already has. A node that waits may gain inputs so.

        If it is `gated`, its sinks wait for the blocking checks of it that are needed later.
        """
        if (state := self.nodes.get(node.id)) is None:
            state = self.nodes[node.id] = NodeState(node, exports=bool(node.sinks) and not gated)
            self._undone += 1
            if gated and node.sinks:
                state.gate = NodeState(node, exports=True, is_gate=True)
                self._undone += 1
                self._link(state.gate, [state])
        sources = [self.nodes[node_id] for node_id in inputs]
        if not node.checked:
            sources += [source.gate for source in sources if source.gate]
        elif node.blocking and (checked := self.nodes.get(node.checked)) and checked.gate:
            self._link(checked.gate, [state])
        self._link(state, sources)
        state.keyed_inputs = keyed_inputs
        self._wake(state)

    def settled(self, node_id: str) -> None:
        """In answer to PLAN: it has no row to decide, being cached as a whole or impossible to run."""
        self._settle(self.nodes[node_id])

    def planned(self, node_id: str, rows: int, mappings: Sequence[tuple[str, RowMapping]] = ()) -> None:
        """In answer to PLAN: it has this many keys, which need the rows of its inputs as these mappings say."""
        state = self.nodes[node_id]
        state.open(rows)
        waits = state.waits
        state.own_mappings = [mapping for source_id, mapping in mappings if source_id == node_id]
        for mapping in state.own_mappings:
            for row in (row for source_row in range(rows) for row in mapping.dependent_rows(source_row)):
                waits[row] = waits.get(row, 0) + 1
        for source_id, mapping in mappings if state.unmet else ():
            if source_id in state.keyed_inputs and (source := self.nodes[source_id]).phase != DONE:
                source.subscribers.append((state, mapping))
                for source_row in source.unpublished:
                    for row in mapping.dependent_rows(source_row):
                        waits[row] = waits.get(row, 0) + 1
        state.ready = [row for row in range(rows) if row not in waits] if waits else list(range(rows))
        (self._eager if state.unmet and state.node.time_dimension else self._urgent)[state] = None

    def decided(self, node_id: str, rows: Sequence[int], todo: Collection[int]) -> None:
        """In answer to DECIDE: the rows of `todo` are queued to run, and the others have ended."""
        state = self.nodes[node_id]
        state.running += len(todo)
        self._end(state, set(rows).difference(todo) if len(todo) < len(rows) else ())
        self.continue_chains(node_id)

    def deferred(self, node_id: str, rows: Sequence[int]) -> None:
        """In answer to DECIDE: another command is computing some of these rows."""
        state = self.nodes[node_id]
        state.deferred = True
        state.ready += rows

    def resumed(self, node_id: str) -> None:
        """The command that it waited for has let go."""
        self.nodes[node_id].deferred = False
        self._wake(self.nodes[node_id])

    def step_ended(self, node_id: str, row: int) -> None:
        """It has succeeded, or failed for the last time. Deciding its consumers shows which of them that blocks."""
        state = self.nodes[node_id]
        state.running -= 1
        self._end(state, (row,))

    def continue_chains(self, node_id: str) -> None:
        """Let the periods below its ended rows go first. Once for a job, so that tiny steps are decided in bulk."""
        for consumer in self.nodes[node_id].consumers if self._early else ():
            if consumer in self._early and consumer.node.time_dimension:
                self._eager[consumer] = self._early.pop(consumer)

    def input_lost(self, node_id: str, *, steps: int = 0, undecided: int = 0) -> None:
        """This many of its rows can't go on until a result is computed again. With none, its sink can't."""
        state = self.nodes[node_id] if steps or undecided else self._exporter(node_id)
        state.lost_input = True
        state.running -= steps
        state.unfinished -= steps + undecided
        if state.own_mappings:
            # The rows after them would wait for ever.
            waiting = self.waiting_rows(node_id)
            state.unfinished -= len(waiting)
            state.waits.update(dict.fromkeys(waiting, -1))
        self._urgent[state] = None

    def exporting(self, node_id: str, jobs: int) -> None:
        """In answer to EXPORT: this many jobs are writing its sinks."""
        self._exporter(node_id).exporting += jobs + 1
        self.exported(node_id)

    def exported(self, node_id: str) -> None:
        state = self._exporter(node_id)
        state.exporting -= 1
        if not state.exporting:
            self._publish(state, () if state.lost_input else state.in_export)
            self.continue_chains(node_id)
            state.in_export = []
            self._urgent[state] = None

    def reopen(self, node_ids: Iterable[str]) -> None:
        """These nodes must be planned again, and so must all that was decided from them. Running steps end first."""
        states = [self.nodes[node_id] for node_id in node_ids if node_id in self.nodes]
        for state in states:
            if state.phase != WAITING and not state.outdated:
                if state.phase == DONE:
                    state.phase = CLOSED
                    self._undone += 1
                    for consumer in state.consumers:
                        consumer.unmet += 1
                state.outdated = True
                states += state.consumers
            self._urgent[state] = None

    def _exporter(self, node_id: str) -> NodeState:
        return self.nodes[node_id].gate or self.nodes[node_id]

    def _link(self, state: NodeState, sources: Iterable[NodeState]) -> None:
        known = set(state.inputs)
        for source in sources:
            if source not in known:
                known.add(source)
                state.inputs.append(source)
                source.consumers.append(state)
                state.unmet += source.phase != DONE

    def _settle(self, state: NodeState) -> None:
        if state.exports:
            state.open(0)
            state.phase = CLOSED
            self._urgent[state] = None
        else:
            self._complete(state)

    def _instruction(self, state: NodeState, load: Load | None) -> Instruction | None:
        """Every transition between phases."""
        node = state.node
        if state.phase == WAITING:
            if state.unmet and not self._can_start_early(state):
                return None
            if not state.is_gate:
                return Instruction(Action.PLAN, node)
            self._settle(state)
        if state.phase == DONE:
            return None
        if state.outdated:
            if not state.running and not state.exporting:
                self._reset(state)
            return None
        if state.ready and not state.deferred:
            rows, state.ready = state.ready, []
            return Instruction(Action.DECIDE, node, rows)
        if state.exporting:
            return None
        if state.unfinished or state.unmet:
            return self._export_early(state, load)
        if state.lost_input:
            return Instruction(Action.RECOVER, node)
        if state.phase == OPEN:
            state.phase = CLOSED
            self._urgent[state] = None
            return Instruction(Action.FINISH, node)
        if state.needs_export:
            state.needs_export = False
            return Instruction(Action.EXPORT, node)
        self._publish(state, state.unpublished if state.subscribers else ())
        self.continue_chains(node.id)
        self._complete(state)
        return None

    def _can_start_early(self, state: NodeState) -> bool:
        return all(
            source.phase == DONE
            or (source.phase != WAITING and not source.outdated and source.node.id in state.keyed_inputs)
            for source in state.inputs
        )

    def _export_early(self, state: NodeState, load: Load | None) -> Instruction | None:
        if (
            state.unexported
            and not state.lost_input
            and any(state.node.id in each.keyed_inputs for each in state.consumers)
        ):
            if not load or load.has_room:
                state.in_export, state.unexported = state.unexported, []
                return Instruction(Action.EXPORT, state.node, state.in_export)
            self._early[state] = None
        return None

    def _end(self, state: NodeState, rows: Collection[int]) -> None:
        state.unfinished -= len(rows)
        for mapping in state.own_mappings:
            state.release(mapping, rows)
        if state.needs_export:
            state.unexported += rows
        elif rows:
            self._publish(state, rows)
        if not state.running or state.needs_export or state.ready:
            self._urgent[state] = None

    def _publish(self, state: NodeState, rows: Collection[int]) -> None:
        """Consumers may now use these rows."""
        if state.outdated or not rows:
            return
        for consumer, mapping in state.subscribers:
            consumer.release(mapping, rows)
        state.unpublished.difference_update(rows)
        for consumer in state.consumers:
            if consumer.keyed_inputs:
                self._early[consumer] = None

    def _complete(self, state: NodeState) -> None:
        state.phase = DONE
        self._undone -= 1
        for consumer in state.consumers:
            consumer.unmet -= 1
            self._wake(consumer)

    def _reset(self, state: NodeState) -> None:
        for source in state.inputs:
            if source.phase in (OPEN, CLOSED) and not source.outdated:
                source.subscribers = [each for each in source.subscribers if each[0] is not state]
        state.phase = WAITING
        state.outdated = state.lost_input = state.deferred = False
        self._wake(state)

    def _wake(self, state: NodeState) -> None:
        if not state.unmet:
            (self._new if state.phase == WAITING and not state.under_way else self._urgent)[state] = None
        elif state.keyed_inputs:
            self._early[state] = None
