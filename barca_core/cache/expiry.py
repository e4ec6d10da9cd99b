"""What time does to stored results: `max_age`, periods that had not ended, `lookback` and `pin_after`."""

from bisect import bisect_left
from functools import cached_property

from barca_core.cache.keys import Keys
from barca_core.metadata.latest_results import ResultTable
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.project.clock import Clock


class Expiry:
    """Says which results of one node are too old for a command's clock, though nothing that they hash has changed."""

    def __init__(self, node: Node, keys: Keys, clock: Clock) -> None:
        self._node = node
        self._keys = keys
        self._clock = clock

    def why(self, row: int, result: Result) -> str:
        """In the user's terms, or "" if the result may be served."""
        node, now, dated = self._node, self._clock.now, result.dated
        if node.max_age is not None:
            if dated + node.max_age <= now:
                return "its result is older than max_age"
            if result.as_of is not None and dated > now:
                return "its result was computed as of a later time"
        if self._keys.timeline:
            end = self._keys.periods[row][1]
            if dated < end <= now or result.at < end <= self._clock.real:
                return "its result was computed before its period ended"
            if node.lookback and end <= now and dated < self._last_look(end):
                return "another period has ended within its lookback"
        return ""

    def pinned_rows(self, latest: ResultTable) -> set[int]:
        """Those that are old enough for `pin_after`, and have a result from after their periods ended."""
        if not (self._keys.timeline and self._node.pin_after is not None):
            return set()
        newer = self._keys.timeline.all_but_newest(self._node.pin_after)
        results, pinned = latest.by_label(), set()
        for row, (label, (_, end, _)) in enumerate(zip(self._keys.labels, self._keys.periods, strict=True)):
            if end <= newer and (packed := results.get(label)):
                result = Result.of(packed)
                if min(result.at, result.dated) >= end:
                    pinned.add(row)
        return pinned

    def _last_look(self, end: int) -> int:
        """The latest time so far at which a key that ended then was due to be computed again."""
        return self._ends[min(bisect_left(self._ends, end) + self._node.lookback, len(self._ends) - 1)]

    @cached_property
    def _ends(self) -> list[int]:
        timeline, now = self._keys.timeline, self._clock.now
        assert timeline
        return [end for end in timeline.bounds_around(*timeline.span, 0, self._node.lookback) if end <= now]
