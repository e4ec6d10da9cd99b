"""Moments, sizes and counts as replies show them, and as users give them."""

import time

from barca_core.model.errors import UsageError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_FORMAT = "%Y-%m-%d %H:%M:%S"


def timestamp(seconds: float) -> str:
    """In UTC."""
    return time.strftime(_FORMAT, time.gmtime(seconds))


def local_timestamp(seconds: float) -> str:
    return time.strftime(_FORMAT, time.localtime(seconds))


def precise_timestamp(seconds: float) -> str:
    return f"{timestamp(seconds).replace(' ', 'T')}.{int(seconds % 1 * 1000):03}Z"


def size_text(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, 4)
    return f"{size / 1000**power:.1f} {' kMGT'[power]}B" if power else f"{size} B"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def moment_of(text: str, flag: str = "--since") -> float:
    """From an age such as "24h", or a date and time, which is in UTC unless it says otherwise."""
    from datetime import UTC, datetime

    try:
        if text[-1:] in _UNITS and text[0].isdecimal():
            return time.time() - float(text[:-1]) * _UNITS[text[-1]]
        given = datetime.fromisoformat(text)
        return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    except ValueError:
        remedy = "Give an age such as 90s, 30m, 24h, 7d or 2w, or a time in UTC such as 2027-01-31 or 2027-01-31T08:00."
        raise UsageError(f"{flag}: '{text}' is neither an age nor a date.", remedy) from None
