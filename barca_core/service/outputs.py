"""A target's `final_output`: pointers to its artifacts, or its values."""

import os
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from barca_core.cache.artifacts import UNUSABLE
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.project.project import Project
from barca_core.scheduler.run_context import LostResults, RunContext

# Past this, only the keys that the run computed are listed.
MOST_LISTED = 1000

# Turns packed results into what is shown for each. It raises LostResults for those that it can't use.
Show = Callable[[RunContext, Sequence[bytes]], list[Any]]


def final_output(run_context: RunContext, node: Node, show: Show, *, every_key: bool) -> Any:
    """Keys that failed are left out."""
    served = run_context.plan.served[node.id]
    if not node.dimensions:
        return show(run_context, served.table.results)[0]
    if every_key or served.rows <= MOST_LISTED or run_context.plan.goal.selection:
        labels, results = served.table.labels, served.table.results
        if run_context.plan.goal.selection:
            # It may have more keys than were asked for, because others need them.
            rows = served.keys.rows_within(run_context.plan.demand.asked(node))
            labels, results = [labels[row] for row in rows], [results[row] for row in rows]
        if not served.data_version:
            labels, results = list(compress(labels, results)), list(filter(None, results))
        return dict(zip(labels, show(run_context, results), strict=True))
    fresh = run_context.plan.fresh.get(node.id, {})
    labels = [label for label in served.table.labels if label in fresh][:MOST_LISTED] if fresh else []
    summary = {
        "keys": served.rows,
        "computed": len(fresh),
        "cached": (served.rows if served.data_version else sum(map(bool, served.table.results))) - len(fresh),
        "outputs": dict(zip(labels, show(run_context, [fresh[label] for label in labels]), strict=True)),
        "truncated": len(labels) < len(fresh),
    }
    return {"_barca_partitions": summary}


def show_values(run_context: RunContext, results: Sequence[bytes]) -> list[Any]:
    return run_context.read_json(results)


def show_pointers(run_context: RunContext, results: Sequence[bytes]) -> list[Any]:
    run_context.plan.artifacts.fetch(results)
    if lost := [result for result in results if not run_context.plan.artifacts.intact(result)]:
        raise LostResults(UNUSABLE, lost)
    folder = state_folder(run_context.plan.project)
    return [
        {"_barca_artifact": {"path": f"{folder}/{result.path}", "format": result.format, "size_bytes": result.size}}
        for result in map(Result.of, results)
    ]


def state_folder(project: Project) -> str:
    """From the root, as paths in JSON are."""
    return os.path.relpath(project.state, project.root)
