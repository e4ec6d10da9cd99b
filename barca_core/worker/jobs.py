"""One job from the scheduler: which function does it, and what it needs imported."""

from collections.abc import Callable, Sequence
from typing import Any

from barca_core.model.messages import BUNDLE, Answer, Reuse
from barca_core.model.nodes import Node
from barca_core.worker import branches, inputs, queries, steps
from barca_core.worker.context import WorkerContext
from barca_core.worker.faults import fault_of
from barca_core.worker.isolation.reach import Reach

# These call the user's functions. Each takes a node first.
_STEPS: dict[str, Callable[..., Answer]] = {"steps": steps.run_steps, "branch": branches.run_branch}
# These evaluate the arguments of a node's decorator, which may do anything.
_EXPRESSIONS: dict[str, Callable[..., Answer]] = {"keys": queries.evaluate_keys, "groups": queries.group_keys}
# These only load values.
_QUERIES: dict[str, Callable[..., Answer]] = {
    "list": queries.list_keys,
    "json": queries.as_json,
    "sample": queries.sample,
    "preview": queries.preview,
    "export": queries.export,
}


class JobRequest:
    """A message that asks for a job, with the node whose code it runs, if any."""

    def __init__(self, message: Sequence[Any]) -> None:
        self.message = message
        # The rest of its bundle, and the time after which none of that may start.
        self.bundled: Sequence[Sequence[Any]] = ()
        self.until = 0.0
        if message[0] == BUNDLE:
            _, self.until, (message, *self.bundled) = message
        self._action, *self._arguments = message
        self.followers = self._arguments.pop() if self._action == "steps" else ()
        self.node: Node | None = None
        if self._action not in _QUERIES:
            self.node = self._arguments[0] = message[1] if type(message[1]) is Node else Node.of(message[1])
        # For jobs that may go to a process which holds that node's memo.
        self.node_id = self.node.id if self.node and self._action in _STEPS else ""

    def prepare(self, context: WorkerContext) -> Reach | None:
        """Do all that several processes for this job can share. Returns what the node's function reaches."""
        if not (node := self.node) or not (function := context.import_ahead(node)):
            return None
        if self._action == "steps":
            inputs.load_entries(context, node, self._arguments[1])
        return context.monitor.reach_of(node, function) if self._action in _STEPS else None

    def run(self, context: WorkerContext) -> Answer:
        action, monitor = self._action, context.monitor
        if action in _QUERIES:
            monitor.begin(None)
        try:
            answer = (_STEPS.get(action) or _QUERIES.get(action) or _EXPRESSIONS[action])(context, *self._arguments)
        except (Exception, SystemExit) as error:
            answer = Answer(
                None, fault_of(error, context), reuse=Reuse.ANY_STEP if action in _QUERIES else Reuse.NO_STEP
            )
        if action in _QUERIES:
            answer = answer._replace(reuse=monitor.end(None))
        elif action in _EXPRESSIONS and monitor.is_copy:
            answer = answer._replace(reuse=Reuse.NO_STEP)
        context.streams.flush(native=True)
        context.streams.end_job()
        report, context.import_report = context.import_report, None
        watch = context.workers_watch
        return answer._replace(import_report=report, watch=watch) if report or watch else answer
