"""The arguments of one step, loaded in the calling program by the code that loads them in a worker."""

from typing import Any

from barca_core.cache.needs import loaded_by
from barca_core.model.errors import UsageError
from barca_core.model.messages import Step
from barca_core.model.nodes import Node, Reader
from barca_core.model.results import Result
from barca_core.scheduler.run_context import LostResults, RunContext
from barca_core.scheduler.steps import StepQueue
from barca_core.service.objects import artifact_io_of, project_imports
from barca_core.values.errors import Lost, Unstorable
from barca_core.worker.context import LostInputs
from barca_core.worker.inputs import Arguments


class CallerInputs:
    """Loads a step's inputs for `barca.inputs`, in the calling program, where no isolation is needed."""

    def __init__(self, run_context: RunContext) -> None:
        self.artifact_io = artifact_io_of(run_context)
        self.entries: tuple[bytes, Any] = b"", None
        self.monitor = self

    def load(self, result: bytes, reader: Reader = "") -> Any:
        try:
            return self.artifact_io.load(Result.of(result), reader)
        except Lost as lost:
            raise LostInputs(lost, [result]) from None

    def note_input(self, value: Any, *, holds_objects: bool) -> None:
        """Only a worker has to know what its steps were given."""


def step_inputs(run_context: RunContext, node: Node) -> dict[str, Any]:
    """All above the node is up to date. With `batch=`, the chosen keys make one call."""
    plan = run_context.plan
    decision = plan.decide_all(node, hold=False)
    assert decision
    keys, batched = decision.served.keys, node.batch is not None
    rows = list(keys.rows_within(plan.demand.asked(node))) if node.dimensions else [0]
    if not rows or (len(rows) > 1 and not batched):
        example = f', as in partition="{keys.labels[rows[-1]]}"' if rows else ""
        raise UsageError(f"{len(rows):,} keys of '{node.name}' are chosen, and a step has one.", f"Name one{example}.")
    decision.mappings = plan.mappings(node)
    needed = list(loaded_by(decision, rows))
    if not all(needed):
        raise UsageError(f"'{node.name}' has no result for the key before this one.", "Get that key first.")
    plan.artifacts.fetch(needed)
    queue = StepQueue(decision, "")
    plain: list[Any] = list(map(queue.step, rows))
    steps = [Step(*fields) for fields in plain]
    try:
        with project_imports(run_context):
            return Arguments(CallerInputs(run_context), node, queue.shared_inputs).of(steps, batched)
    except LostInputs as lost:
        raise LostResults(str(lost), lost.results, absent=lost.absent) from None
    except Unstorable as error:
        raise UsageError(f"The inputs of '{node.name}' can't be loaded.", str(error)) from None
