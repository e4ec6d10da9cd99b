"""Checks for the values of settings. Each returns the value to use, or raises ValueError with what it expects."""

import re
from typing import Any

from barca_core.model.tuples import NamedTuple


class RawText(str):
    """The text of a variable or a flag, which may spell a value of any type."""


class Size(NamedTuple):
    """A size limit: a number of bytes, a share of the disk, or with neither, no limit."""

    bytes: int | None = None
    share: float | None = None


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a string")
    return str(value)


def texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError('a list of strings, like ["a", "b"]')
    return tuple(value)


def switch(value: Any) -> bool:
    if isinstance(value, RawText) and value.lower() in ("1", "true", "on", "yes", "0", "false", "off", "no"):
        return value.lower() in ("1", "true", "on", "yes")
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def output(value: Any) -> str:
    if value not in ("json", "pretty"):
        raise ValueError("json or pretty")
    return str(value)


def count(value: Any) -> int:
    number = int(value) if isinstance(value, RawText) and value.strip().isdecimal() and len(value) < 19 else value
    if type(number) is not int or number < 1:
        raise ValueError("a whole number, 1 or more")
    return number


def seconds(value: Any) -> float:
    if isinstance(value, RawText) and value.strip().replace(".", "", 1).isdecimal():
        return float(value)
    if type(value) not in (int, float) or not value >= 0:
        raise ValueError("a number of seconds")
    return float(value)


def instant(value: Any) -> float:
    from barca_core.model.periods import span_of

    try:
        return span_of(str(value), "UTC").start
    except ValueError:
        raise ValueError("a date or a time, like 2025-03-01 or 2025-03-01T05:00+01:00") from None


def tables(value: Any) -> dict[str, dict[str, Any]]:
    if isinstance(value, RawText):
        import json

        try:
            value = json.loads(value)
        except ValueError:
            value = None
    if not isinstance(value, dict) or not all(isinstance(table, dict) for table in value.values()):
        raise ValueError('a table of options for each protocol, like {"s3": {"anon": true}}')
    return value


def table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("a table")
    return value


def envs(value: Any) -> dict[str, Any]:
    kinds = {"params": dict, "fallback": str}
    for each in table(value).values():
        if not isinstance(each, dict) or any(type(inner) is not kinds.get(key) for key, inner in each.items()):
            raise ValueError('only tables named [env.NAME.params], and fallback = "NAME" under [env.NAME]')
    return table(value)


def size(value: Any) -> Size:
    spelled = str(value).strip().lower()
    if spelled == "off":
        return Size()
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(%|(?:([kmgt])(i?))?b?)", spelled)
    if not match or (match[2] == "%" and float(match[1]) > 100):
        raise ValueError('a size like "20GB", "20GiB" or 1000000, a share of the disk like "10%", or "off"')
    if match[2] == "%":
        return Size(share=float(match[1]) / 100)
    power = "kmgt".index(match[3]) + 1 if match[3] else 0
    return Size(bytes=int(float(match[1]) * (1024 if match[4] else 1000) ** power))
