"""Keeps a node's sinks holding the results that it serves."""

from collections.abc import Callable
from functools import partial

from barca_core.cache.decision import Decision
from barca_core.cache.node_results import NodeResults
from barca_core.metadata.latest_results import ResultTable
from barca_core.model.messages import Answer, Fault
from barca_core.model.nodes import Node
from barca_core.scheduler.backlog import Backlog
from barca_core.scheduler.jobs import Job
from barca_core.scheduler.recorder import Recorder
from barca_core.scheduler.run_context import RunContext
from barca_core.sinks.paths import without_password


class Exports:
    def __init__(
        self,
        run_context: RunContext,
        recorder: Recorder,
        decision: Decision,
        lose: Callable[[Node, Fault], bool],
        done: Callable[[], None],
    ) -> None:
        self._run_context = run_context
        self._recorder = recorder
        self._decision = decision
        self._node = decision.node
        self._served = decision.served
        self._lose = lose
        self._done = done
        self._left = 1

    def start(self) -> None:
        node, table = self._node, self._served.table
        stats = self._recorder.node_stats.get(node.id)
        for place, sink in enumerate(node.sinks):
            backlog = Backlog(self._run_context, self._decision, sink)
            if (backlog.due or backlog.removed) and not (stats and "" in stats.faults):
                self._run_context.plan.artifacts.fetch(table.results[row] for row in backlog.due)
                items = [(backlog.keys[row], table.results[row]) for row in backlog.due]
                current = None if self._served.keys.narrowed else backlog.keys
                request = ("export", node, place, items, current, backlog.shared)
                finish = partial(self._finish, backlog)
                self._left += 1
                self._run_context.crew.submit(
                    Job(request, finish, node, weight=1, lock=f"sink {sink.path}"), first=True
                )
        self._count_down()

    def _finish(self, backlog: Backlog, answer: Answer) -> None:
        node, plan, path = self._node, self._run_context.plan, backlog.sink.path
        if answer.report:
            plan.absorb(node, answer.report)
        if not answer.fault:
            labels = self._served.table.labels
            written = {labels[row]: state for row, state in backlog.states(backlog.due).items()}
            plan.metadata.exports.set(node.id, path, backlog.kept | written)
        elif not self._run_context.context.cancel.requests:
            fault = Fault(*answer.fault)
            if fault.kind != "lost" or not self._lose(node, fault):
                message = f"its sink '{without_password(path)}' can't be written: {fault.message}"
                self._recorder.failed(node, "", Fault("step", message))
                # The result stays cached, but nothing below a failed step runs.
                labels = self._served.table.labels
                plan.served[node.id] = NodeResults(
                    self._served.keys, len(labels), "", ResultTable.blank(labels, [""] * len(labels))
                )
        self._count_down()

    def _count_down(self) -> None:
        self._left -= 1
        if not self._left:
            self._done()
