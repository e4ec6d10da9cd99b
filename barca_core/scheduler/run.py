"""Drives a run: takes each node as its inputs settle, serves it or has it run, and goes round again after a loss."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from barca_core.cache.decision import Decision, Superseded
from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.node_results import NodeResults
from barca_core.model.messages import Fault
from barca_core.model.nodes import Node
from barca_core.scheduler.claims import Claims
from barca_core.scheduler.losses import Losses
from barca_core.scheduler.recorder import Recorder
from barca_core.scheduler.run_context import TICK_SECONDS, LostResults, RunContext

if TYPE_CHECKING:
    from barca_core.cache.pins import PinProtector
    from barca_core.scheduler.work import Work

T = TypeVar("T")


class FailedFast(Exception):
    pass


class Runner:
    def __init__(self, run_context: RunContext, recorder: Recorder, *, fail_fast: bool) -> None:
        self._run_context = run_context
        self._plan = run_context.plan
        self._recorder = recorder
        self._fail_fast = fail_fast
        self._claims = Claims(run_context.plan, recorder)
        self._losses = Losses(run_context.plan, recorder)
        self.nodes: list[Node] = []
        self._ready: deque[Node] = deque()
        self._waits: dict[str, int] = {}
        self._below: dict[str, list[Node]] = {}
        self._works: dict[str, Work] = {}
        self._again = False
        self._has_run = False
        run_context.meanwhile = recorder.catch_up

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
                self._plan.metadata.catch_up()
            self._recorder.catch_up(now=True)
            self._plan.metadata.catch_up()

    def stop(self) -> None:
        """Wind down, keeping every step that has finished or still does."""
        for work in self._works.values():
            work.stopped = True
        self._run_context.dismiss()
        self._run_context.close()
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
        run_context, recorder = self._run_context, self._recorder
        while True:
            run_context.check_cancel()
            if self._fail_fast and recorder.failure:
                raise FailedFast
            crew = run_context.hired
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
        if decision and decision.todo and node.traits.cached:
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
        if is_pinnable(node) and (node.dimensions or node.id not in plan.metadata.latest_results.all()):
            plan.metadata.latest_results.reread(node.id)
        closed = plan.is_closed(node)
        decision = plan.decide(node)
        if decision is None:
            return None
        if closed and (decision.todo or decision.blocked) and node.inputs and not plan.goal.tick:
            plan.opened.add(node.id)
            self._again = True
            return None
        if (stats := self._recorder.node_stats.get(node.id)) and stats.faults:
            labels = decision.served.keys.labels
            decision.todo = [row for row in decision.todo if labels[row] not in stats.faults]
        return decision

    def _count(self, decision: Decision) -> None:
        node, recorder = decision.node, self._recorder
        missing = len(decision.todo) + len(decision.blocked)
        stats = recorder.node_stats.get(node.id)
        recorder.total += decision.served.rows - 1
        recorder.cached += max(decision.served.rows - missing - (len(stats.executed) if stats else 0), 0)
        for trace in decision.traces:
            self._plan.dependencies.served(node.id, decision.hash_inputs.scope, trace)
        if decision.held and node.traits.cached and not is_pinnable(node):
            message = f"{node.id} is out of date, since --no-cascade kept its old result. The next get updates it"
            recorder.warn("not_cascaded", node.id, message)
        if recorder.detailed and not missing and not stats:
            recorder.emit("step_finished", node_id=node.id, ok=True, cached=True)

    def _start(self, decision: Decision) -> None:
        from barca_core.scheduler.batching import calls_of
        from barca_core.scheduler.work import Work

        node, run_context, recorder = decision.node, self._run_context, self._recorder
        if not self._has_run:
            self._has_run = True
            self._plan.check_keys(self.nodes)
            recorder.catch_up(now=True)
        if decision.earlier:
            self._twins.spare(decision)
        stats = recorder.stats(node)
        stats.reason = self._plan.reason(decision)
        recorder.emit("node_started", node_id=node.id, steps=len(decision.todo), reason=stats.reason[1])
        calls = calls_of(run_context, decision)
        away = run_context.supply(node, decision.todo)
        work = Work(run_context, recorder, decision, calls, self._lose, partial(self._ran, decision))
        work.away = away
        self._works[node.id] = work
        run_context.crew.submit(work)

    @cached_property
    def _twins(self) -> "PinProtector":
        from barca_core.cache.pins import PinProtector

        return PinProtector(self._plan)

    def _lose(self, node: Node, fault: Fault) -> bool:
        return self._losses.add(fault.lost, fault.message)

    def _ran(self, decision: Decision) -> None:
        self._close(decision)
        stats = self._recorder.stats(decision.node)
        self._recorder.emit(
            "node_finished",
            node_id=decision.node.id,
            steps=len(stats.executed),
            failed=len(stats.faults),
            reason=stats.reason[1],
            elapsed_seconds=stats.seconds,
        )
        self._export(decision)

    def _close(self, decision: Decision) -> None:
        node = decision.node
        del self._works[node.id]
        table = decision.served.table
        self._plan.served[node.id] = decision.served = NodeResults.of(decision.served.keys, table)
        decision.traces = table.distinct_traces()
        self._recorder.settled(decision, self._claims.hand_over(node))

    def _export(self, decision: Decision) -> None:
        if not decision.node.sinks:
            return self._release(decision.node)
        from barca_core.scheduler.exports import Exports

        return Exports(
            self._run_context, self._recorder, decision, self._lose, partial(self._release, decision.node)
        ).start()

    def _release(self, node: Node) -> None:
        for below in self._below[node.id]:
            self._waits[below.id] -= 1
            if not self._waits[below.id]:
                self._ready.append(below)
