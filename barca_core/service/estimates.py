"""How long the steps that would run are likely to take, from how long they took before."""

from collections.abc import Collection
from statistics import median

from barca_core.metadata.history import History

# A step's duration drifts with its code and data, so only its last few count.
_RECENT = 3
# How many more are read, for failures and other keys among them.
_SPARE = 100


def estimated_seconds(history: History, node_id: str, labels: Collection[str]) -> float | None:
    """The sum for these keys, where one that has never run counts as a typical one. None if no key ever has."""
    took: dict[str, list[float]] = {}
    for _, step in history.executions(node_id, at_least=_RECENT * len(labels) + _SPARE):
        if step.error is None:
            took.setdefault(step.label, []).append(step.seconds)
    if not took:
        return None
    usual = {label: median(seconds[-_RECENT:]) for label, seconds in took.items()}
    typical = median(usual.values())
    return round(sum(usual.get(label, typical) for label in labels), 6)
