"""The one loop of a run. It asks `SchedulerState` what to do, does it, and reports what came of it."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from barca_core.cache.decision import Decision, Superseded
from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.needs import spoiled_inputs
from barca_core.metadata.checks import CheckIndex
from barca_core.model.nodes import Node
from barca_core.project.debug_log import DEBUG, debug
from barca_core.scheduler.claims import Claims
from barca_core.scheduler.committer import Committer
from barca_core.scheduler.missing_artifacts import MissingArtifacts
from barca_core.scheduler.recorder import RunRecorder
from barca_core.scheduler.run_context import TICK_SECONDS, LostResults, RunContext
from barca_core.scheduler.state import Action, Instruction, SchedulerState

if TYPE_CHECKING:
    from barca_core.scheduler.sink_exporter import SinkExporter
    from barca_core.scheduler.step_runner import StepRunner

_SHORTEST_POLL = 0.001


class FailedFast(Exception):
    """A step failed under `--fail-fast`."""


class Scheduler:
    """Brings the nodes of a plan up to date."""

    def __init__(self, context: RunContext, recorder: RunRecorder, *, fail_fast: bool) -> None:
        self._context = context
        self._plan = plan = context.plan
        self._recorder = recorder
        self._fail_fast = fail_fast
        self._state = SchedulerState()
        self._claims = Claims(plan.metadata.locks, plan.project.env)
        self._missing = MissingArtifacts(plan, recorder)
        self._committer = Committer(context, recorder)
        self._runner: StepRunner | None = None
        self._exporters: dict[Decision, list[SinkExporter]] = {}
        self._open: dict[str, Decision] = {}
        # The nodes whose start has been announced and whose end has not, and those that have said that they wait.
        self._started: set[str] = set()
        self._waited: set[str] = set()
        self._lacking_edges: set[str] = set()
        self._database_version = plan.metadata.database.version()
        self._has_work = False

    @property
    def nodes(self) -> list[Node]:
        """Those that the run needs, in graph order."""
        return [node for node in self._plan.graph.nodes.values() if node.id in self._state.nodes]

    @property
    def running_steps(self) -> list[str]:
        workers = self._runner.pool.workers if self._runner else ()
        return list(dict.fromkeys(each.job.step_of(None) for each in workers if each.job and each.job.node))

    def start(self) -> None:
        plan, goal = self._plan, self._plan.goal
        if plan.remote:
            # A download can come before any step, and must be as safe from `gc`.
            self._flush()
        CheckIndex(plan.metadata.database).keep_only(plan.gates.known)
        self._context.check_names()
        if goal.limit:
            self._apply_limit()
        above = [each for target in goal.targets for each in plan.graph.nodes[target].upstream]
        needed = plan.needed(above if goal.inputs_only else goal.wanted)
        self._context.check_tags(needed)
        self._need(needed)

    def run(self) -> None:
        """Returns when every node is done."""
        state, cancel = self._state, self._context.resources.cancel
        while True:
            pool = self._runner.pool if self._runner else None
            if self._runner:
                self._runner.take_events()
            if cancel.requests:
                if pool:
                    # The steps that are named as stopped must not be ones whose reports are still unread.
                    pool.poll(0)
                raise cancel.error
            if self._fail_fast and self._recorder.failure:
                raise FailedFast
            if pool and pool.has_changed and not state.has_chains_to_continue:
                pool.dispatch()
            if instruction := state.next(pool):
                self._carry_out(instruction)
            elif not state.finished:
                self._wait()
            elif not (pool and self._reopen_early_readers()):
                return

    def recover(self, lost: LostResults) -> None:
        """The next `run` computes these results again, unless that has been tried."""
        if not self._missing.untried(lost.results):
            raise lost
        self._missing.add(lost.results, lost.message, absent=lost.absent)
        self._reopen_lost()

    def reopen(self, *node_ids: str) -> None:
        """The next `run` decides these nodes again, and all below them, from what is stored by now."""
        self._flush(final=True)
        self._plan.metadata.catch_up()
        self._state.reopen(node_ids)

    def stop(self) -> None:
        """Wind down, keeping every step that has finished or still does."""
        self._context.dismiss()
        self._context.close()
        if self._runner:
            self._runner.stopping = True
            self._runner.take_events()
            self._catch_up(self._runner)
        for node in self.nodes:
            if (decision := self._open.get(node.id)) and decision.todo:
                self._close(decision, stopped=True)

    def finish(self, status: str, failed_node: str | None, error: str | None) -> None:
        self._recorder.end(status, failed_node, error)
        self._committer.finish()
        self._flush(final=True)

    def _catch_up(self, runner: "StepRunner") -> None:
        """Decide the nodes of lines that workers have got to, and no others."""
        for node in runner.lines.undecided():
            if above := self._open.get(node.upstream[0]):
                self._finish_node(above)
            self._plan_node(node)
            if decision := self._open.get(node.id):
                self._decide(decision, [0])
            runner.take_events()

    def _apply_limit(self) -> None:
        """Which keys are stale is known only once the sensors and the nodes that list keys have run."""
        from barca_core.scheduler.forecast import apply_limit

        plan, nodes = self._plan, self._plan.needed(self._plan.goal.wanted)
        origins = {each.origin for node in nodes for each in node.dimensions if each.listed}
        self._need(plan.needed(node.id for node in nodes if node.traits.observes or node.id in origins))
        self.run()
        apply_limit(plan, [node for node in nodes if node.id not in self._state.nodes])

    def _reopen_early_readers(self) -> bool:
        """Give a database's reader the data of a writer that no edge made it wait for. Returns whether any may run."""
        plan = self._plan
        plan.dependencies.settle()
        for node_id, needs in sorted(plan.dependencies.missing_edges().items()):
            if node_id not in self._lacking_edges:
                self._lacking_edges.add(node_id)
                writer, name = min(needs.items())
                message = f"{node_id} reads {name}, which {writer} writes to. If it needs that data, add it to inputs="
                self._recorder.warn("missing_edge", node_id, message)
        outdated = plan.dependencies.take_outdated()
        again = [
            node_id
            for node_id, decision in plan.decisions.items()
            if any((decision.hash_inputs.scope, trace) in outdated for trace in decision.traces)
            and not is_pinnable(decision.node)
        ]
        for node_id in again:
            plan.fresh.pop(node_id, None)
        if again:
            self.reopen(*again)
        return bool(again)

    def _need(self, nodes: Sequence[Node]) -> None:
        plan = self._plan
        for node in nodes:
            gated = node.id in plan.gates.guarded
            # Without its checks, nothing may open its gate.
            unsunk = node._replace(sinks=()) if gated and not plan.goal.runs_checks else node
            self._state.need(unsunk, plan.waits_for(node), plan.waits_by_key_for(node), gated=gated)
            self._recorder.total.setdefault(node.id, 1)

    def _carry_out(self, instruction: Instruction) -> None:
        action, node, rows = instruction
        if DEBUG:
            debug(node.id, action.value + (f" {len(rows):,} ready" if rows else ""))
        try:
            if action is Action.PLAN:
                self._plan_node(self._plan.graph.nodes[node.id])
            elif action is Action.DECIDE:
                self._decide(self._open[node.id], rows or ())
            elif action is Action.FINISH:
                self._finish_node(self._open[node.id])
            elif action is Action.EXPORT:
                self._export(node, rows)
            else:
                self._reopen_lost(node.id)
        except LostResults as lost:
            self.recover(lost)
            self._state.reopen([node.id])
        except Superseded as superseded:
            self.reopen(superseded.node_id, node.id)

    def _plan_node(self, node: Node) -> None:
        plan, recorder, latest = self._plan, self._recorder, self._plan.metadata.latest_results
        if (is_pinnable(node) or node.pin_after is not None) and (node.dimensions or node.id not in latest.all()):
            latest.reread(node.id)
        decision = plan.begin(node, inputs=not plan.is_pinned(node))
        if decision is None:
            self._open.pop(node.id, None)
            return self._state.settled(node.id)
        rows = recorder.total[node.id] = decision.served.rows
        recorder.cached[node.id] = rows if decision.unchanged else 0
        self._open[node.id] = decision
        if decision.policy.pinned and decision.policy.refresh and not plan.goal.selection:
            kept = f"--refresh leaves the {len(decision.policy.pinned):,} pinned keys of {node.id} alone"
            recorder.warn("pins_kept", node.id, f"{kept}. Name a range with --partition to compute those again")
        if not decision.unchanged:
            return self._state.planned(node.id, rows, [(mapping.edge.node, mapping) for mapping in decision.mappings])
        if decision.traces:
            plan.dependencies.served(node.id, decision.hash_inputs.scope, decision.traces)
        self._finish_node(decision)
        return self._state.settled(node.id)

    def _decide(self, decision: Decision, rows: Sequence[int]) -> None:
        node, plan, table = decision.node, self._plan, decision.served.table
        todo = self._todo(decision, rows)
        if self._is_incomplete_pin(decision):
            plan.require_inputs(node)
            self._need([each for each in plan.needed([node.id]) if each is node or each.id not in self._state.nodes])
            return self._state.reopen([node.id])
        if todo and not self._has_work:
            self._has_work = True
            self._context.check_keys(self.nodes)
            self._flush(final=True)
        is_left = todo and not (self._runner and self._runner.lines.has_ended(node.id))
        if is_left and (node.traits.cached or node.resumes) and not self._claims.holds(decision):
            if not self._claims.request(decision, [*todo, *self._state.waiting_rows(node.id)]):
                return self._defer(decision, rows)
            if self._may_have_missed() | bool(self._missing.drop_repaired(node.id)):
                todo = self._todo(decision, todo)
        if is_left and todo and self._spoiled_inputs(decision, todo):
            return self._state.input_lost(node.id, undecided=len(rows))
        if traces := plan.serve(decision, rows, todo):
            plan.dependencies.served(node.id, decision.hash_inputs.scope, traces)
        if len(todo) < len(rows):
            served = list(filter(table.results.__getitem__, rows))
            if fresh := plan.fresh.get(node.id):
                served = [row for row in served if table.labels[row] not in fresh]
            self._recorder.cached[node.id] += len(served)
        if todo:
            self._run_steps(decision, todo)
        return self._state.decided(node.id, rows, todo)

    def _todo(self, decision: Decision, rows: Sequence[int]) -> list[int]:
        """A step that has failed in this run is not tried anew when its node is planned again."""
        todo, faults = self._plan.decide(decision, rows), self._recorder.faults(decision.node)
        return [row for row in todo if decision.served.keys.labels[row] not in faults] if faults else todo

    def _is_incomplete_pin(self, decision: Decision) -> bool:
        """Whether the node was planned without its inputs, and yet has a key with no result."""
        node, plan = decision.node, self._plan
        if decision.inputs or not node.inputs or plan.goal.tick:
            return False
        return plan.is_pinned(node) and not all(decision.served.table.results)

    def _defer(self, decision: Decision, rows: Sequence[int]) -> None:
        node_id = decision.node.id
        self._state.deferred(node_id, rows)
        if node_id not in self._waited and not self._claims.is_own(decision):
            from barca_core.scheduler.holders import announce_wait

            self._waited.add(node_id)
            announce_wait(self._plan.metadata, self._recorder, node_id, *self._claims.wanted(node_id))

    def _may_have_missed(self) -> bool:
        """Whether another command has stored something lately, perhaps the result that was just claimed."""
        metadata, before = self._plan.metadata, self._database_version
        self._database_version = metadata.database.version()
        if before != self._database_version:
            metadata.results.forget_slots()
            metadata.reads.forget_baselines()
            self._plan.dependencies.forget()
        return before != self._database_version

    def _spoiled_inputs(self, decision: Decision, todo: list[int]) -> list[bytes]:
        if not (found := spoiled_inputs(self._plan, decision, todo)):
            return []
        spoiled = self._missing.untried(set().union(*found.values()))
        self._missing.add(spoiled, "", absent=False)
        return spoiled

    def _run_steps(self, decision: Decision, rows: list[int]) -> None:
        node, recorder = decision.node, self._recorder
        if node.id not in self._started:
            self._started.add(node.id)
            reason = recorder.stats(node).reason = self._plan.reason(decision)
            recorder.emit("node_started", node_id=node.id, steps=len(rows), reason=reason.detail)
        self._step_runner().submit(decision, rows)

    def _step_runner(self) -> "StepRunner":
        if self._runner is None:
            from barca_core.scheduler.step_runner import StepRunner

            self._runner = StepRunner(self._context, self._recorder, self._state, self._missing)
        return self._runner

    def _finish_node(self, decision: Decision) -> None:
        node, recorder, started_early = decision.node, self._recorder, not decision.hash_inputs.signature
        if is_pinnable(node) and any(decision.served.table.traces):
            from barca_core.scheduler.written_files import check_pinned_files

            check_pinned_files(self._plan, decision, recorder)
        self._close(decision)
        if decision.held and node.traits.cached and not is_pinnable(node):
            message = f"{node.id} is out of date, since --no-cascade kept its old result. The next get updates it"
            recorder.warn("not_cascaded", node.id, message)
        if node.id in self._started:
            self._started.remove(node.id)
            self._context.pool.release(node.id)
            stats = recorder.stats(node)
            if started_early and decision.todo:
                stats.reason = self._plan.reason(decision)
            counts = {"steps": len(stats.executed), "failed": len(stats.faults), "elapsed_seconds": stats.seconds}
            recorder.emit("node_finished", node_id=node.id, reason=stats.reason.detail, **counts)
        elif recorder.detailed and decision.served.data_version and node.id not in recorder.node_stats:
            recorder.emit("step_finished", node_id=node.id, ok=True, cached=True)

    def _close(self, decision: Decision, *, stopped: bool = False) -> None:
        del self._open[decision.node.id]
        self._plan.close(decision)
        self._recorder.closed(decision.node, stopped=stopped)
        self._committer.add(decision)

    def _export(self, node: Node, rows: Sequence[int] | None) -> None:
        from barca_core.scheduler.sink_exporter import SinkExporter

        jobs = []
        if (decision := self._plan.decisions.get(node.id)) and "" not in self._recorder.faults(node):
            if node.id in self._plan.gates.guarded:
                decision = decision.serving(self._plan.gates.passed(node.id))
            if decision not in self._exporters:
                self._exporters[decision] = [
                    SinkExporter(self._context, decision, sink, self._recorder) for sink in node.sinks
                ]
            jobs = [job for exporter in self._exporters[decision] if (job := exporter.job(rows))]
        elif decision:
            self._plan.withhold(decision)
        for job in jobs:
            self._step_runner().pool.submit(job, first=True)
        self._state.exporting(node.id, len(jobs))

    def _reopen_lost(self, *node_ids: str) -> None:
        try:
            self.reopen(*self._missing.recover(), *node_ids)
        except Superseded as superseded:
            self.reopen(superseded.node_id, *node_ids)

    def _wait(self) -> None:
        """Records are written here, while the workers are busy, so that they never delay the next step."""
        pool = self._runner and self._runner.pool
        if pool:
            pool.dispatch()
        while chores := self._context.resources.chores:
            chores.pop()()
        idle = not (pool and pool.busy)
        if pool and not (idle or pool.events) and (seconds := self._committer.seconds_to_record) > _SHORTEST_POLL:
            # A step that ends sooner than that would be kept waiting.
            pool.poll(min(seconds, TICK_SECONDS))
        if pool and pool.events and not self._recorder.is_behind:
            return
        self._committer.record()
        if self._recorder.is_behind or (idle and self._claims.waiting):
            self._flush(final=idle)
        if not (pool and pool.events):
            (pool.poll if pool else time.sleep)(TICK_SECONDS / 5 if idle else TICK_SECONDS)
        if freed := self._claims.freed():
            self._plan.metadata.catch_up()
            self._plan.dependencies.forget()
            for node_id in freed:
                self._state.resumed(node_id)

    def _flush(self, *, final: bool = False) -> None:
        self._committer.commit(final=final)
        self._claims.release(keep=self._needs_claim)
        self._context.upload_pending()

    def _needs_claim(self, node_id: str) -> bool:
        """A node that only waits lets go, or two runs could wait for each other. A pin is complete only at the end."""
        state = self._state.nodes[node_id]
        return bool(state.running) or (node_id in self._open and is_pinnable(state.node))
