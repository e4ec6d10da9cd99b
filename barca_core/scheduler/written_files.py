"""Guards the files that steps write outside the cache, where nothing else keeps one result from another's."""

from collections.abc import Sequence

from barca_core.cache.decision import Decision
from barca_core.cache.keys import step_id
from barca_core.cache.plan import Plan
from barca_core.model.errors import InfraError
from barca_core.model.nodes import Node
from barca_core.model.results import AccessKind, Trace
from barca_core.scheduler.recorder import RunRecorder

_USE_OUTPUT_DIR = "Save it in barca.output_dir(), which is stored with each result."


class RivalWriters:
    """Finds two steps of one run that write one file and both return its path, for consumers to read."""

    def __init__(self, plan: Plan, nodes: Sequence[Node]) -> None:
        self._plan, self._nodes = plan, nodes
        # By the name of a file, the first such step's node, its label, and what it left there.
        self._writers: dict[str, tuple[str, str, str]] = {}

    def objection(self, node: Node, label: str, trace: Trace) -> str:
        """Why a step with this trace must fail, or ""."""
        returned = {name for kind, name, _ in trace if kind == AccessKind.RETURNED}
        for kind, name, content in trace if returned else ():
            if kind == AccessKind.WROTE and name in returned:
                first, its_label, its_content = self._writers.setdefault(name, (node.id, label, content))
                is_joined = self._plan.is_upstream(first, node.id) or self._plan.is_upstream(node.id, first)
                is_rival = its_label != label if first == node.id else not is_joined
                if is_rival and its_content != content and self._is_loaded(first):
                    other = step_id(first, its_label)
                    return f"it has overwritten {name}, whose path {other} hands to its consumers. {_USE_OUTPUT_DIR}"
        return ""

    def _is_loaded(self, node_id: str) -> bool:
        return any(edge.node == node_id and edge.loaded for node in self._nodes for edge in node.inputs)


def check_pinned_files(plan: Plan, decision: Decision, recorder: RunRecorder) -> None:
    """A pin is never computed again, so the files that its step left have to be as they were."""
    node, table = decision.node, decision.served.table
    fresh = plan.fresh.get(node.id, {})
    traces = {trace for label, trace in zip(table.labels, table.traces, strict=True) if trace and label not in fresh}
    plan.metadata.reads.prefetch(traces)
    for trace in sorted(traces):
        accesses = plan.metadata.reads.trace(trace)
        returned = {name for kind, name, _ in accesses if kind == AccessKind.RETURNED}
        files = [
            each
            for each in accesses
            if each.kind == AccessKind.WROTE or (each.kind == AccessKind.FILE and each.name in returned)
        ]
        for kind, name, _ in sorted(plan.dependencies.altered(files), key=lambda each: each.name not in returned):
            if name not in returned:
                message = (
                    f"{name} is not as the pinned step of {node.id} left it. --refresh {node.name} writes it again"
                )
                return recorder.warn("pinned_file_changed", node.id, message)
            if kind == AccessKind.WROTE or _is_written_above(plan, node, name):
                raise InfraError(
                    f"The pinned result of {node.id} holds the path of {name}, which has changed since.",
                    f"Restore the file, or replace the pin with `--refresh {node.name}`. {_USE_OUTPUT_DIR}",
                )
    return None


def _is_written_above(plan: Plan, node: Node, name: str) -> bool:
    latest = plan.metadata.latest_results.all()
    traces = [trace for above in latest.values() if plan.is_upstream(above.node, node.id) for trace in above.traces]
    plan.metadata.reads.prefetch(traces)
    return any(
        access[:2] == (AccessKind.WROTE, name) for trace in traces for access in plan.metadata.reads.trace(trace)
    )
