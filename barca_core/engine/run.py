"""Drives a run: takes each node as its inputs settle, serves it or has it run, and goes round again after a loss."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from barca_core.cache.decision import Decision, Superseded
from barca_core.cache.heads import is_pinnable
from barca_core.cache.served import Served
from barca_core.engine.claims import Claims
from barca_core.engine.losses import Losses
from barca_core.engine.office import TICK_SECONDS, LostResults, Office
from barca_core.engine.recorder import Recorder
from barca_core.model.messages import Fault
from barca_core.model.nodes import Node

if TYPE_CHECKING:
    from barca_core.cache.twins import Twins
    from barca_core.engine.work import Work

T = TypeVar("T")


class FailedFast(Exception):
    pass


class Runner:
    def __init__(self, office: Office, recorder: Recorder, *, fail_fast: bool) -> None:
        self._office = office
        self._plan = office.plan
        self._recorder = recorder
        self._fail_fast = fail_fast
        self._claims = Claims(office.plan, recorder)
        self._losses = Losses(office.plan, recorder)
        self.nodes: list[Node] = []
        self._ready: deque[Node] = deque()
        self._waits: dict[str, int] = {}
        self._below: dict[str, list[Node]] = {}
        self._works: dict[str, Work] = {}
        self._again = False
        self._has_run = False
        office.meanwhile = recorder.catch_up

    def run(self, deliver: Callable[[], T]) -> T:
        """`deliver` reads the targets' results, and raises LostResults for those that it can't use."""
        while True:
            try:
                self._pass()
                if not (self._losses.apply() or self._again):
                    return deliver()
            except LostResults as lost:
                if not self._losses.add(lost.results, lost.message):
                    raise
                with suppress(Superseded):
                    self._losses.apply()
            except Superseded:
                self._plan.ledger.catch_up()
            self._recorder.catch_up(now=True)
            self._plan.ledger.catch_up()

    def stop(self) -> None:
        """Wind down, keeping every step that has finished or still does."""
        for work in self._works.values():
            work.stopped = True
        self._office.dismiss()
        self._office.close()
        for node_id in list(self._works):
            self._close(self._plan.decisions[node_id])

    def _pass(self) -> None:
        plan, recorder = self._plan, self._recorder
        plan.restart()
        self._again = False
        self.nodes = plan.needed()
        self._below = {node.id: [] for node in self.nodes}
        self._waits = {}
        for node in self.nodes:
            above = plan.waits_for(node)
            self._waits[node.id] = len(above)
            for node_id in above:
                self._below[node_id].append(node)
        self._ready = deque(node for node in self.nodes if not self._waits[node.id])
        recorder.total, recorder.cached = len(self.nodes), 0
        self._drain()

    def _drain(self) -> None:
        office, recorder = self._office, self._recorder
        while True:
            office.check_cancel()
            if self._fail_fast and recorder.failure:
                raise FailedFast
            crew = office.hired
            if self._ready and not (crew and crew.swamped):
                self._begin(self._ready.popleft())
                if crew:
                    crew.dispatch()
            elif crew and crew.busy:
                crew.dispatch()
                recorder.catch_up()
                crew.listen(TICK_SECONDS)
                self._ready += self._claims.due()
            elif self._claims.waiting:
                recorder.catch_up(now=True)
                time.sleep(TICK_SECONDS / 5)
                self._ready += self._claims.due()
            else:
                return

    def _begin(self, node: Node) -> None:
        try:
            if self._take_up(node):
                return
        except LostResults as lost:
            if not self._losses.add(lost.results, lost.message):
                raise
        except Superseded:
            self._again = True
        self._plan.served.pop(node.id, None)
        self._claims.release(node)
        self._release(node)

    def _take_up(self, node: Node) -> bool:
        """False if nothing can be decided about it in this pass."""
        decision = self._decide(node)
        if decision and decision.todo and node.kind == "asset":
            if not self._claims.take(decision):
                return True
            if self._claims.may_have_missed() | self._losses.drop_repaired(node):
                decision = self._decide(node)
        if decision is None:
            return False
        self._count(decision)
        if decision.todo:
            from barca_core.cache.needs import spoiled_inputs

            spoiled = spoiled_inputs(self._plan, decision, decision.todo)
            if self._losses.add(set().union(*spoiled.values()), ""):
                return False
            self._start(decision)
        else:
            self._claims.release(node)
            self._recorder.settled(decision)
            self._export(decision)
        return True

    def _decide(self, node: Node) -> Decision | None:
        plan = self._plan
        if is_pinnable(node) and (node.dimensions or node.id not in plan.ledger.heads.all()):
            plan.ledger.heads.reread(node.id)
        closed = plan.is_closed(node)
        decision = plan.decide(node)
        if decision is None:
            return None
        if closed and (decision.todo or decision.blocked) and node.inputs and not plan.goal.tick:
            plan.opened.add(node.id)
            self._again = True
            return None
        if (tally := self._recorder.tallies.get(node.id)) and tally.faults:
            labels = decision.served.keys.labels
            decision.todo = [row for row in decision.todo if labels[row] not in tally.faults]
        return decision

    def _count(self, decision: Decision) -> None:
        node, recorder = decision.node, self._recorder
        missing = len(decision.todo) + len(decision.blocked)
        tally = recorder.tallies.get(node.id)
        recorder.total += decision.served.rows - 1
        recorder.cached += max(decision.served.rows - missing - (len(tally.executed) if tally else 0), 0)
        for trace in decision.traces:
            self._plan.world.served(node.id, decision.basis.scope, trace)
        if decision.held and node.kind == "asset" and not is_pinnable(node):
            message = f"{node.id} is out of date, since --no-cascade kept its old result. The next get updates it"
            recorder.warn("not_cascaded", node.id, message)
        if recorder.detailed and not missing and not tally:
            recorder.emit("step_finished", node_id=node.id, ok=True, cached=True)

    def _start(self, decision: Decision) -> None:
        from barca_core.engine.batching import calls_of
        from barca_core.engine.work import Work

        node, office, recorder = decision.node, self._office, self._recorder
        if not self._has_run:
            self._has_run = True
            self._plan.check_keys(self.nodes)
            recorder.catch_up(now=True)
        if decision.earlier:
            self._twins.spare(decision)
        tally = recorder.tally(node)
        tally.reason = self._plan.reason(decision)
        recorder.emit("node_started", node_id=node.id, steps=len(decision.todo), reason=tally.reason[1])
        calls = calls_of(office, decision)
        away = office.supply(node, decision.todo)
        work = Work(office, recorder, decision, calls, self._lose, partial(self._ran, decision))
        work.away = away
        self._works[node.id] = work
        office.crew.submit(work)

    @cached_property
    def _twins(self) -> "Twins":
        from barca_core.cache.twins import Twins

        return Twins(self._plan)

    def _lose(self, node: Node, fault: Fault) -> bool:
        return self._losses.add(fault.lost, fault.message)

    def _ran(self, decision: Decision) -> None:
        self._close(decision)
        tally = self._recorder.tally(decision.node)
        self._recorder.emit(
            "node_finished",
            node_id=decision.node.id,
            steps=len(tally.executed),
            failed=len(tally.faults),
            reason=tally.reason[1],
            elapsed_seconds=tally.seconds,
        )
        self._export(decision)

    def _close(self, decision: Decision) -> None:
        node = decision.node
        del self._works[node.id]
        table = decision.served.table
        self._plan.served[node.id] = decision.served = Served.of(decision.served.keys, table)
        decision.traces = table.distinct_traces()
        self._recorder.settled(decision, self._claims.hand_over(node))

    def _export(self, decision: Decision) -> None:
        if not decision.node.sinks:
            return self._release(decision.node)
        from barca_core.engine.exports import Exports

        return Exports(
            self._office, self._recorder, decision, self._lose, partial(self._release, decision.node)
        ).start()

    def _release(self, node: Node) -> None:
        for below in self._below[node.id]:
            self._waits[below.id] -= 1
            if not self._waits[below.id]:
                self._ready.append(below)
