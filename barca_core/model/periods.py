"""Hours, days, weeks and months as a time zone's clocks draw them. An instant is in seconds since 1970 in UTC."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any

from barca_core.model.nodes import TimeRange
from barca_core.model.tuples import NamedTuple

# In seconds, with room for clocks that change.
_LONGEST = {"hourly": 2 * 3600, "daily": 26 * 3600, "weekly": 8 * 86400, "monthly": 32 * 86400}
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2, 9999))
_HOURS = [f"T{hour:02}:00" for hour in range(24)]


class Calendar(NamedTuple):
    """One way of cutting all time into periods."""

    unit: str
    zone: str

    def floor(self, instant: float) -> int:
        """The start of the period that holds an instant."""
        return self.starts(instant, instant)[0][0]

    def shift(self, start: float, periods: int) -> int:
        """The start of the period that lies so many after the one that holds `start`, or before it if negative."""
        far = min(max(start + (periods - (periods < 0)) * _LONGEST[self.unit], _EARLIEST), _LATEST)
        bounds = self.starts(min(start, far), max(start, far))[0]
        return bounds[min(max(bisect_right(bounds, start) - 1 + periods, 0), len(bounds) - 1)]

    def most_periods(self, start: float, end: float) -> float:
        """A quick estimate that is at most twice too low."""
        return (end - start) / _LONGEST[self.unit]

    def starts(self, first: float, last: float) -> tuple[list[int], list[str]]:
        """The start and the text of each period from the one that holds `first` to that after the one with `last`."""
        zone = zone_named(self.zone)
        bounds: list[int] = []
        texts: list[str] = []
        for day in self._first_days(datetime.fromtimestamp(first, zone).date()):
            start = _midnight(day, zone)
            if self.unit != "hourly":
                bounds.append(start)
                texts.append(day.isoformat()[: 7 if self.unit == "monthly" else 10])
            elif _midnight(day + timedelta(1), zone) - start == 86400:
                text = datetime.fromtimestamp(start, zone).isoformat()
                bounds += range(start, start + 86400, 3600)
                texts += [f"{text[:10]}{hour}{text[19:]}" for hour in _HOURS]
            else:
                bounds += (hours := _hours_of(day, zone))
                texts += [datetime.fromtimestamp(each, zone).isoformat(timespec="minutes") for each in hours]
            if bounds and bounds[-1] > last:
                break
        kept = slice(max(bisect_right(bounds, first) - 1, 0), bisect_right(bounds, last) + 1)
        return bounds[kept], texts[kept]

    def _first_days(self, day: date) -> Iterator[date]:
        if self.unit == "monthly":
            day = day.replace(day=1)
        elif self.unit == "weekly":
            day -= timedelta(day.weekday())
        while True:
            yield day
            if self.unit == "monthly":
                day = (day + timedelta(31)).replace(day=1)
            else:
                day += timedelta(7 if self.unit == "weekly" else 1)


class TimeSpan(NamedTuple):
    """A stretch of time that includes its start and not its end."""

    start: float
    end: float


def merged(spans: list[TimeSpan]) -> tuple[TimeSpan, ...]:
    """The same time in as few spans as can be, in order."""
    found: list[TimeSpan] = []
    for span in sorted(spans):
        if found and span.start <= found[-1].end:
            found[-1] = TimeSpan(found[-1].start, max(found[-1].end, span.end))
        elif span.start < span.end:
            found.append(span)
    return tuple(found)


@lru_cache
def zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(f"there is no time zone {name!r}") from None


def moment(instant: float, zone: str) -> datetime:
    """With the offset that the zone has then, so that arithmetic on it and comparisons follow real time."""
    return datetime.fromisoformat(datetime.fromtimestamp(instant, zone_named(zone)).isoformat())


def key_value(text: str) -> date:
    """What a step receives for a period's text."""
    return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(f"{text}-01"[:10])


def span_of(text: str, zone: str) -> TimeSpan:
    """The month, the day or the second that ISO text names. Raises ValueError."""
    text, clocks = text.strip(), zone_named(zone)
    is_month = re.fullmatch(r"\d{4}-\d\d", text)
    try:
        given = datetime.fromisoformat(f"{text}-01" if is_month else text)
        start = (given if given.tzinfo else given.replace(tzinfo=clocks)).timestamp()
    except (ValueError, OverflowError):
        start = _EARLIEST - 1
    if not _EARLIEST <= start < _LATEST:
        raise ValueError(f"{text!r} is not a date or a time")
    if len(text) > len("2025-01-01"):
        return TimeSpan(start, start + 1)
    return TimeSpan(start, Calendar("monthly" if is_month else "daily", zone).shift(start, 1))


def time_range(start: Any, end: Any = None, timezone: Any = "UTC", current: Any = False) -> TimeRange:
    """The arguments of `daily` and its kin, checked. Raises ValueError."""
    zone = str(timezone) if isinstance(timezone, tzinfo) else timezone
    if not isinstance(zone, str) or type(current) is not bool:
        raise ValueError("timezone= takes a zone's name, and current= takes True or False")
    first, last = (None if each is None else _instant(each, zone) for each in (start, end))
    if first is None or (last is not None and last < first):
        raise ValueError("it has no start" if first is None else "its end is before its start")
    return TimeRange(first, last, zone, current)


def time_remedy(unit: str) -> str:
    return f'Write it like {unit}("2025-01-01", end="2025-12-31", timezone="Europe/Paris").'


def _instant(given: Any, zone: str) -> float:
    if not isinstance(given, str | date):
        raise ValueError(f"{given!r} is not a date or a time")
    if isinstance(given, datetime) and not given.tzinfo:
        # This keeps its `fold`, which text would lose.
        given = given.replace(tzinfo=zone_named(zone))
    return span_of(given if isinstance(given, str) else given.isoformat(), zone).start


def _midnight(day: date, zone: tzinfo) -> int:
    """Where clocks skip midnight, this is the moment at which they do."""
    return int(datetime.combine(day, time(), zone).timestamp())


def _hours_of(day: date, zone: tzinfo) -> list[int]:
    """For a day on which clocks change: its start, and each moment in it at which they show a whole hour."""
    start, end = _midnight(day, zone), _midnight(day + timedelta(1), zone)
    shown = {
        int(datetime.combine(day, time(hour, fold=fold), zone).timestamp()) for hour in range(24) for fold in (0, 1)
    }
    whole = {each for each in shown if not datetime.fromtimestamp(each, zone).minute}
    return sorted(each for each in whole | {start} if start <= each < end)
