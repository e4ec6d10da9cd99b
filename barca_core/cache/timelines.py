"""The keys that a time dimension has at some moment, and the ways in which users name them."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from barca_core.model.errors import UsageError
from barca_core.model.keys import MAX_KEYS, Key, too_many_keys
from barca_core.model.nodes import TimeRange
from barca_core.model.periods import Calendar, TimeSpan, merged, span_of
from barca_core.project.clock import Clock

_FOR_EVER = float("inf")
Interval = tuple[float, float]


class Timeline:
    """The periods of one time dimension that are keys for a command. They are listed only if that is asked for."""

    def __init__(self, unit: str, declared: TimeRange, clock: Clock, place: str, until: float = _FOR_EVER) -> None:
        """No key ends after `until`."""
        self.calendar = calendar = Calendar(unit, declared.zone)
        self._place = place
        start, running = calendar.floor(declared.start), calendar.floor(clock.now)
        ends = [calendar.shift(running, 1) if declared.current else running]
        ends += [calendar.shift(declared.end, 1)] if declared.end is not None else []
        ends += [calendar.floor(until)] if until < ends[0] else []
        self.span = TimeSpan(start, max(min(ends), start))
        # Changes whenever the keys do, or a result may have come to be too old.
        self.mark = repr((*calendar, *self.span, running, calendar.floor(min(clock.now, clock.real))))

    def keys(self, spans: Iterable[Interval] | None = None) -> list[Key]:
        """All of them, or those that overlap these spans."""
        zone, found = self.calendar.zone, list[Key]()
        for span in [self.span] if spans is None else self.covering(spans):
            if self.calendar.most_periods(*span) > MAX_KEYS:
                raise too_many_keys(self._place)
            bounds, texts = self.calendar.starts(span.start, span.end - 1) if span.start < span.end else ([], [])
            found += [
                (text, f"{zone} {start} {end}", (0, start, ""), (start, end, zone), start)
                for text, start, end in zip(texts, bounds, bounds[1:], strict=False)
            ]
        return found

    def covering(self, spans: Iterable[Interval]) -> tuple[TimeSpan, ...]:
        """The time of the keys that overlap these spans."""
        clipped = merged([TimeSpan(max(start, self.span.start), min(end, self.span.end)) for start, end in spans])
        return merged([TimeSpan(self.calendar.floor(start), self.calendar.shift(end - 1, 1)) for start, end in clipped])

    def widened(self, span: TimeSpan, before: int, after: int) -> TimeSpan:
        """A span of whole periods, with some more at each end."""
        return TimeSpan(self.calendar.shift(span.start, -before), self.calendar.shift(span.end, after))

    def bounds_around(self, start: float, end: float, before: int, after: int) -> list[int]:
        """The starts of the periods of a span that is `widened`, and the end of the last."""
        first, last = self.widened(TimeSpan(start, end), before, after)
        return self.calendar.starts(first, max(last - 1, first))[0]

    def all_but_newest(self, count: int) -> float:
        """The end of the keys that come before the newest few."""
        return self.calendar.shift(self.span.end, -count)

    def named(self, text: str) -> TimeSpan | None:
        """The key whose text this is, in any ISO spelling."""
        try:
            start = span_of(text, self.calendar.zone).start
        except ValueError:
            return None
        is_key = self.span.start <= start < self.span.end and self.calendar.floor(start) == start
        return TimeSpan(start, self.calendar.shift(start, 1)) if is_key else None

    def selected(self, name: str, texts: Sequence[str]) -> list[TimeSpan | None]:
        """What each text of `--partition` means: a range, the latest key, one key, or with None, no key."""
        return [self._range(name, text) if ".." in text else self._single(text) for text in texts]

    @cached_property
    def description(self) -> str:
        ends = self.keys([TimeSpan(self.span.start, self.span.start + 1), TimeSpan(self.span.end - 1, self.span.end)])
        return f"The keys run from {ends[0][0]} to {ends[-1][0]}." if ends else "It has no key yet."

    def _single(self, text: str) -> TimeSpan | None:
        return TimeSpan(self.all_but_newest(1), self.span.end) if text == "latest" else self.named(text)

    def _range(self, name: str, text: str) -> TimeSpan:
        def end_of(word: str) -> TimeSpan:
            return self._single(word) or TimeSpan(0, 0) if word == "latest" else span_of(word, self.calendar.zone)

        first, _, last = text.partition("..")
        remedy = f"Write the earlier key first, as in {name}=2025-03-01..2025-03-31. Either may be left out."
        try:
            span = TimeSpan(end_of(first).start if first else -_FOR_EVER, end_of(last).end if last else _FOR_EVER)
        except ValueError as error:
            raise UsageError(f"--partition: in '{text}', {error}.", remedy) from None
        if span.end <= span.start and "latest" not in (first, last):
            raise UsageError(f"--partition: the range '{text}' ends before it starts.", remedy)
        return span
