"""When a schedule next fires.

croniter only ever sees a wall clock with no time zone. Changes of offset are handled here: a time of day that the
clocks skip fires as they jump, and one that they repeat fires the first time. Hourly and faster schedules keep their
pace instead.
"""

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from croniter import CroniterBadDateError, croniter

from barca_core.model.errors import UsageError, did_you_mean

_DAY = 86_400
_MOST_COUNTED = 1000
_RANGE = re.compile(r"\b0*(\w+)-0*(\w+)(/\d+)?")


def next_fire(expression: str, after_epoch: float, timezone: str = "local") -> int:
    """The first firing after that moment, in epoch seconds. `timezone` is as for `time_zone`."""
    zone = time_zone(timezone)
    # croniter reads "9-9" as every value.
    text = _RANGE.sub(lambda found: found[1] if found[1] == found[2] else found[0], expression.lower())
    minute, _, day, _, weekday = text.split()[-5:]
    # As in cron, a day matches either field only if neither starts with a star.
    clock = croniter(text, second_at_beginning=True, day_or=day[0] not in "*?" and weekday[0] not in "*?")
    hourly = clock.expanded[1] == ["*"] or len(clock.expanded[1]) == 24
    moment = int(after_epoch // 1)
    offset = _offset(moment, zone)
    while True:
        wall = datetime.fromtimestamp(moment + offset, UTC)
        try:
            due = int(clock.get_next(float, wall)) - offset
        except CroniterBadDateError:
            raise UsageError(f"Schedule({expression!r}) matches no date.", "Check its days and months.") from None
        if (change := _first_change(moment, due, offset, zone)) is not None:
            jump = _offset(change, zone) - offset
            if due < change + jump and not hourly:
                return change
            moment, offset = change - 1, offset + jump
        elif hourly or "*" in minute or not datetime.fromtimestamp(due, zone).fold:
            return due
        else:
            moment = due


def count_fires(expression: str, after: float, until: float, timezone: str = "local") -> int:
    """How many firings there are between two moments. Beyond a thousand, it is estimated from the pace of those."""
    moment = after
    for count in range(_MOST_COUNTED):
        if (moment := next_fire(expression, moment, timezone)) > until:
            return count
    return int(_MOST_COUNTED * (until - after) / (moment - after))


def time_zone(name: str) -> tzinfo | None:
    """From "local", which gives None, "utc" or an IANA name."""
    if name.lower() in ("local", "utc"):
        return UTC if name.lower() == "utc" else None
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        remedy = did_you_mean(name, available_timezones(), "Give local, utc or an IANA name such as Europe/Paris.")
        raise UsageError(f"There is no time zone '{name}'.", remedy) from None


def _offset(moment: int, zone: tzinfo | None) -> int:
    return int(datetime.fromtimestamp(moment, zone).replace(tzinfo=UTC).timestamp()) - moment


def _first_change(after: int, until: int, offset: int, zone: tzinfo | None) -> int | None:
    for low in range(after, until, _DAY):
        high = min(low + _DAY, until)
        if _offset(high, zone) != offset:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if _offset(middle, zone) == offset else (low, middle)
            return high
    return None
