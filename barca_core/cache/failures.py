"""Which recorded failures still stand, and which a node's results have put behind it."""

from collections.abc import Collection

from barca_core.cache.decision import Decision
from barca_core.cache.latest_results import keeps_latest
from barca_core.metadata.failures import Failure, FailureIndex, FailureKind
from barca_core.model.nodes import Node


def standing(
    index: FailureIndex, node: Node, decision: Decision | None, unserved: Collection[int]
) -> dict[str, Failure]:
    """By label, oldest first. `unserved` are the rows that have no current result."""
    failures = index.of(node.id)
    if not failures or not decision:
        return failures
    labels = decision.served.keys.labels
    known, due = set(labels), set(map(labels.__getitem__, unserved))

    def stands(label: str, failure: Failure) -> bool:
        if failure.kind == FailureKind.SINK:
            return bool(node.sinks)
        if failure.kind == FailureKind.REFRESH and (keeps_latest(node) or failure.definition == node.definition):
            return label in known
        # A failure with no label, of a node that has keys, is that of any key.
        return label in due or (not label and bool(due))

    return {label: failure for label, failure in failures.items() if stands(label, failure)}


def remove_outdated(index: FailureIndex, decision: Decision, failed: Collection[str], *, exports: bool) -> None:
    """The decision is closed, and `failed` has the labels that failed in its run, which `exports` to sinks."""
    node, served, failures = decision.node, decision.served, index.of(decision.node.id)
    unserved = [row for row, result in enumerate(served.table.results) if not result]
    kept = {*failed, *standing(index, node, decision, unserved)}
    # An earlier clock leaves keys out too.
    if served.keys.narrowed or node.time_dimension:
        kept |= failures.keys() - set(served.keys.labels) - {""}
    is_whole = exports and not (served.keys.narrowed or unserved or "" in failed)
    if is_whole and "" in failures and failures[""].kind == FailureKind.SINK:
        kept.discard("")
    index.remove(node.id, failures.keys() - kept)
