"""A command's access to workers. None is started, and none of their code imported, until there is a job."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from barca_core.cache.artifacts import UNUSABLE
from barca_core.cache.keys import Listing
from barca_core.cache.partitions import PartitionResolver
from barca_core.cache.plan import Goal, Plan
from barca_core.model.errors import BarcaError, InfraError, StepFailed, UsageError
from barca_core.model.messages import Answer, Fault
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.scheduler.context import Context
from barca_core.scheduler.run_log import RunLog
from barca_core.values.formats import holds_json

if TYPE_CHECKING:
    from barca_core.scheduler.crew import Crew

TICK_SECONDS = 0.05


class LostResults(BarcaError):
    """Artifacts that can't be used, by their packed results."""

    def __init__(self, reason: str, results: Sequence[bytes]) -> None:
        super().__init__(reason, "Run `barca get` to compute it again.")
        self.results = results


class RunContext:
    def __init__(self, context: Context, goal: Goal, run_id: str, log: RunLog | None) -> None:
        self.context = context
        self.cone = context.graph.cone(goal.wanted)
        partitions = PartitionResolver(context.graph.nodes, goal.selection, self._evaluate_keys, self._list_keys)
        self.plan = Plan(context.project, context.graph, context.metadata, partitions, goal, context.remote)
        self.hired: Crew | None = None
        # Called while waiting for an answer.
        self.meanwhile: Callable[[], None] = lambda: None
        self._run_id = run_id
        self._log = log

    @property
    def crew(self) -> "Crew":
        if self.hired is None:
            from barca_core.scheduler.crew import Crew
            from barca_core.scheduler.launcher import WorkerLauncher

            context = self.context
            staffing = WorkerLauncher(context, self.cone, self._run_id)
            prompt = context.prompt or (lambda prompt: "")
            self.hired = Crew(staffing, context.metadata.locks, self._log, prompt, context.capacity)
        return self.hired

    def ask(self, action: str, *arguments: Any, node: Node | None = None, doing: str) -> Any:
        """The answer to a job that is not a step. The steps that are running go on meanwhile."""
        from barca_core.scheduler.jobs import Job

        answers: list[Answer] = []
        self.crew.submit(Job((action, *arguments), answers.append, node), first=True)
        while not answers:
            self.crew.dispatch()
            self.meanwhile()
            self.crew.listen(TICK_SECONDS)
            self.check_cancel()
        if answers[0].fault:
            raise error_of(Fault(*answers[0].fault), doing, node)
        return answers[0].value

    def read_json(self, results: Sequence[bytes]) -> list[Any]:
        """Values for display. Only a worker loads other formats, since those may run the user's code."""
        import json

        self.plan.artifacts.fetch(results)
        texts = [self._own_json(packed) for packed in results]
        if lost := [packed for packed, text in zip(results, texts, strict=True) if text == b""]:
            raise LostResults(UNUSABLE, lost)
        others = [packed for packed, text in zip(results, texts, strict=True) if text is None]
        converted = iter(self.ask("json", others, doing="Showing the value") if others else ())
        joined = b"[%b]" % b",".join(text or next(converted) for text in texts)
        values: list[Any] = json.loads(joined, parse_constant=lambda _: None)
        return values

    def supply(self, node: Node, rows: Collection[int]) -> bool:
        """Put what these steps load within their reach, and return whether they go to workers that share no disk.

        The steps that are running go on meanwhile.
        """

        from barca_core.cache.needs import loaded_by

        def keep_working() -> None:
            if self.hired:
                self.hired.dispatch()
                self.meanwhile()
                self.hired.listen(0)
            self.check_cancel()

        staffing, remote = self.crew.staffing, self.context.remote
        # A lost result may be one that the workers stored where this machine can't reach it.
        admitted = not staffing.shares_disk and staffing.away.admits(node) and not self.plan.lost.get(node.id)
        if remote:
            with remote.waiting_with(keep_working):
                if admitted and staffing.away.provide(loaded_by(self.plan, node, rows)):
                    staffing.reach_out()
                    return True
                self.plan.artifacts.fetch(loaded_by(self.plan, node, rows))
        return False

    def check_cancel(self) -> None:
        if self.context.cancel.requests:
            raise self.context.cancel.error

    def dismiss(self) -> None:
        if self.hired:
            self.hired.dismiss()

    def close(self) -> None:
        """Wait for the dismissed workers, unless the user insists."""
        if crew := self.hired:
            from barca_core.scheduler.launcher import scratch_folder

            try:
                while not crew.gone and self.context.cancel.requests < 2:
                    crew.listen(TICK_SECONDS)
            finally:
                crew.close()
                if self._run_id and os.path.isdir(scratch := scratch_folder(self.context.project.state, self._run_id)):
                    from shutil import rmtree

                    rmtree(scratch, ignore_errors=True)

    def _own_json(self, packed: bytes) -> bytes | None:
        """The artifact's text, empty if it is lost, or None if it is not JSON."""
        result = Result.of(packed)
        if not holds_json(self.context.registry, result):
            return None
        return self.plan.artifacts.read(result) or b""

    def _evaluate_keys(self, node: Node, dimension: str) -> Listing:
        try:
            return Listing(*self.ask("keys", node, dimension, node=node, doing=f"Finding the keys of '{node.name}'"))
        except StepFailed as error:
            remedy = f"{error.traceback}\nCorrect the expression in partitions(...), or what it needs."
            raise UsageError(f"{node.place}: {error.message}", remedy.strip()) from None

    def _list_keys(self, node: Node, packed: bytes) -> Listing:
        self.plan.artifacts.fetch([packed])
        if self._own_json(packed) is None:
            return Listing(*self.ask("list", node, packed, node=node, doing=f"Reading the keys from '{node.name}'"))
        from barca_core.cache.listing import list_result

        return list_result(self.read_json([packed])[0], node)


def error_of(fault: Fault, doing: str, node: Node | None) -> BarcaError:
    if fault.kind == "lost":
        return LostResults(fault.message, fault.lost)
    if fault.kind == "step":
        return StepFailed(f"{doing} failed: {fault.message}", node=node and node.id, traceback=fault.traceback)
    message, _, remediation = fault.message.partition("\n")
    return (UsageError if fault.kind == "usage" else InfraError)(message, remediation or None)
