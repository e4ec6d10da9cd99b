"""What checks let through: an asset's results as its consumers and its sinks see them."""

from collections.abc import Iterable, Mapping

from barca_core.cache.node_results import NodeResults
from barca_core.graph.graph import Graph
from barca_core.metadata.checks import CheckIndex, SeenCheck
from barca_core.metadata.latest_results import ResultTable
from barca_core.metadata.metadata import Metadata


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


def passed(results: NodeResults, checks: Iterable[NodeResults | None]) -> NodeResults:
    """Without the keys for which one of these checks has no result, and so has not passed."""
    failing = [each for each in checks if not (each and each.data_version)]
    if not failing:
        return results
    table = ResultTable._make(column[:] for column in results.table)
    for check in failing:
        verdicts: Mapping[str, bytes] = dict(zip(check.table.labels, check.table.results, strict=True)) if check else {}
        for row, label in enumerate(table.labels):
            if not verdicts.get(label):
                table.put(row, "", "", b"")
    return NodeResults(results.keys, results.rows, "", table)
