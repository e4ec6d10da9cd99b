"""What checks let through: an asset's results as its consumers and its sinks see them."""

from collections.abc import Iterable, Mapping

from barca_core.cache.goal import Goal
from barca_core.cache.node_results import NodeResults
from barca_core.graph.graph import Graph
from barca_core.metadata.checks import CheckIndex, SeenCheck
from barca_core.metadata.latest_results import ResultTable
from barca_core.metadata.metadata import Metadata


class Gates:
    """The checks of one command, and what they let through."""

    def __init__(self, graph: Graph, metadata: Metadata, goal: Goal, served: Mapping[str, NodeResults]) -> None:
        self._checks = graph.checks if goal.checks else {}
        self._served = served
        sound, broken = present_checks(graph, metadata)
        self.known = sound + broken
        self.broken = broken if goal.runs_checks else []
        # The nodes that have a blocking check, even one that can't run or is skipped.
        self.guarded = {check.checked for check in self.known if check.blocking}

    def checks_of(self, node_id: str, *, blocking: bool = False) -> list[str]:
        """Those that this command runs."""
        checks = self._checks.get(node_id)
        return [check.id for check in checks if check.blocking or not blocking] if checks else []

    def passed(self, node_id: str) -> NodeResults:
        """The node's results that its blocking checks, which have ended, let through."""
        checks = [self._served.get(check) for check in self.checks_of(node_id, blocking=True)]
        broken = [None for check in self.broken if check.checked == node_id and check.blocking]
        return _passed(self._served[node_id], [*checks, *broken])


def present_checks(graph: Graph, metadata: Metadata) -> tuple[list[SeenCheck], list[SeenCheck]]:
    """Those that can run, and those that are, or last were, in a file which has a mistake."""
    mistaken = {problem.file for problem in graph.problems} | {node.file for node in graph.dropped}
    sound = [SeenCheck(c.id, c.file, c.checked, c.blocking) for checks in graph.checks.values() for c in checks]
    if not mistaken:
        return sound, []
    runnable = {check.node for check in sound}
    broken = {
        each.node: each
        for each in CheckIndex(metadata.database).all()
        if each.file in mistaken and each.node not in runnable
    }
    for node in graph.nodes.values():
        if node.checked and node.id not in runnable:
            broken[node.id] = SeenCheck(node.id, node.file, node.checked, node.blocking)
    return sound, list(broken.values())


def _passed(results: NodeResults, checks: Iterable[NodeResults | None]) -> NodeResults:
    """Without the keys for which one of these checks has no result, and so has not passed."""
    failing = [each for each in checks if not (each and each.data_version)]
    if not failing:
        return results
    table = ResultTable._make(column[:] for column in results.table)
    for check in failing:
        verdicts = check.table.by_label() if check else {}
        for row, label in enumerate(table.labels):
            if not verdicts.get(label):
                table.put(row, "", "", b"")
    return NodeResults(results.keys, results.rows, "", table)
