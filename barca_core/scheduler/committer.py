"""Stores what a run has decided and computed, in groups, so that doing so never delays the next step."""

from collections import deque

from barca_core.cache.decision import Decision
from barca_core.cache.latest_results import record_latest
from barca_core.cache.servings import ServingRecorder
from barca_core.scheduler.recorder import RunRecorder
from barca_core.scheduler.run_context import RunContext

_SECONDS_FOR_A_ROW = 5e-7


class Committer:
    """Makes a run's closed decisions their nodes' latest results, and commits them with the run's own record."""

    def __init__(self, context: RunContext, recorder: RunRecorder) -> None:
        self._context = context
        self._plan = context.plan
        self._recorder = recorder
        self._servings = ServingRecorder(context.plan, recorder.run)
        self._closed: deque[Decision] = deque()
        self._has_lease = False

    def add(self, decision: Decision) -> None:
        """It is closed."""
        if not decision.recorded or decision.node.id in self._plan.metadata.failures.nodes():
            self._closed.append(decision)
        else:
            self._servings.note(decision)

    @property
    def seconds_to_record(self) -> float:
        """A rough figure."""
        return sum(decision.served.rows for decision in self._closed) * _SECONDS_FOR_A_ROW

    def record(self) -> None:
        """Write the closed decisions, for the next commit."""
        metadata = self._plan.metadata
        while self._closed:
            self._servings.note(self._closed[0])
            decision = self._closed.popleft()
            if self._plan.experiment and self._plan.experiment.affects(decision):
                continue
            record_latest(metadata, self._plan.graph, decision)
            if decision.node.id in metadata.failures.nodes():
                from barca_core.cache.failures import remove_outdated

                failed, exports = self._recorder.faults(decision.node), self._plan.goal.sinks is not False
                remove_outdated(metadata.failures, decision, failed, exports=exports)

    def commit(self, *, final: bool) -> None:
        """Unless it is `final`, costly checks of files may be put off."""
        plan, run = self._plan, self._recorder.run
        self.record()
        plan.dependencies.settle(final)
        if not self._has_lease and not run.finished:
            self._has_lease = True
            cone, latest = self._context.cone, plan.metadata.latest_results.all()
            held = {latest[node.id].definition for node in cone if node.id in latest}
            plan.metadata.eviction.take_lease(run.run_id, run.started, held.union(node.definition for node in cone))
        self._recorder.flush()

    def finish(self) -> None:
        """The run has ended. Write what is left, for the last commit."""
        run = self._recorder.run
        self.record()
        self._servings.finish()
        # That of a run which was cut short stays, and makes a later one clear what it left.
        if self._has_lease and (run.status in ("success", "failed") or not self._recorder.node_stats):
            self._plan.metadata.eviction.release_lease(run.run_id)
