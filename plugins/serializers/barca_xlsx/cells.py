"""What a value becomes in a sheet. One that Excel would change, such as an id of 17 digits, becomes text."""

import json
import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum
from typing import Any

_MOST_DIGITS = 15
_EPOCH, _DAY = datetime(1899, 12, 30), timedelta(days=1)
# Excel takes 1900 for a leap year, so earlier days are off by one or can't be shown.
_FIRST_DAY = date(1900, 3, 1)


class Style(IntEnum):
    """The position of a cell's format in the workbook's styles."""

    PLAIN = 0
    HEADER = 1
    DATE = 2
    DATETIME = 3
    TIME = 4
    DURATION = 5
    INTEGER = 6
    # It stays text when somebody edits the cell.
    TEXT = 7


def cell_of(value: Any) -> tuple[bool | int | float | str | None, Style]:
    if isinstance(value, str):
        return value, Style.TEXT if value.startswith(("=", "+", "-", "@")) else Style.PLAIN
    if value is None or isinstance(value, bool):
        return value, Style.PLAIN
    if isinstance(value, int):
        return (int(value), Style.INTEGER) if abs(value) < 10**_MOST_DIGITS else (str(value), Style.TEXT)
    if isinstance(value, float):
        if math.isnan(value):
            return None, Style.PLAIN
        return str(value) if math.isinf(value) else float(value), Style.PLAIN
    if isinstance(value, Decimal):
        fits = value.is_finite() and len("".join(map(str, value.as_tuple().digits)).strip("0")) <= _MOST_DIGITS
        return cell_of(float(value)) if fits else (str(value), Style.TEXT)
    if _is_null(value):
        return None, Style.PLAIN
    if isinstance(value, date | time | timedelta):
        return _serial(value)
    if isinstance(value, bytes):
        return value.hex(), Style.TEXT
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True), Style.PLAIN
    return cell_of(value.tolist() if hasattr(value, "tolist") else str(value))


def value_of(number: float, style: int) -> object:
    """What a numeric cell stands for. Excel's times have milliseconds."""
    if style == Style.INTEGER:
        return int(number)
    if style not in (Style.DATE, Style.DATETIME, Style.TIME, Style.DURATION):
        return number
    span = timedelta(milliseconds=round(number * 86_400_000))
    if style == Style.DURATION:
        return span
    moment = _EPOCH + min(span, datetime.max - _EPOCH)
    if style == Style.DATETIME:
        return moment
    return moment.date() if style == Style.DATE else moment.time()


def _is_null(value: Any) -> bool:
    """A library's own null differs from itself, or can't tell whether it does."""
    try:
        return not hasattr(value, "__len__") and bool(value != value)
    except TypeError:
        return True


def _serial(value: date | time | timedelta) -> tuple[float | str, Style]:
    """A number of days. A sheet has no time zones, so a time is the one on the clock in its own zone."""
    if isinstance(value, timedelta):
        return (value / _DAY, Style.DURATION) if value >= timedelta() else (f"-{-value}", Style.TEXT)
    if isinstance(value, time):
        return (datetime.combine(_EPOCH, value, None) - _EPOCH) / _DAY, Style.TIME
    if (day := date(value.year, value.month, value.day)) < _FIRST_DAY:
        return value.isoformat(), Style.TEXT
    if isinstance(value, datetime):
        return (datetime.combine(day, value.time()) - _EPOCH) / _DAY, Style.DATETIME
    return (day - _EPOCH.date()).days, Style.DATE
