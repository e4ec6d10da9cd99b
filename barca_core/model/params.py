"""The values of parameters, and how a read of one is recorded.

Values are kept in a *plain* form that JSON can hold. A date, or a mapping whose keys are not all ordinary text, is a
dict with one key that starts with `$`.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

from barca_core.model.markers import UNSET
from barca_core.model.results import MISSING, UNSTABLE, Access, AccessKind

_TIMES: dict[str, Any] = {"$datetime": datetime, "$date": date, "$time": time}
_ITEMS = "$items"
_LONGEST_DEFAULT = 2000


def to_plain(value: Any) -> Any:
    """Raises ValueError for what no parameter can hold."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, list | tuple):
        return list(map(to_plain, value))
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: to_plain(item) for key, item in value.items()}
        if not any(isinstance(key, tuple) for key in value):
            return {_ITEMS: to_plain(list(value.items()))}
    for tag, kind in _TIMES.items():
        if type(value) is kind:
            return {tag: value.isoformat()}
    # The scalars and arrays of numeric libraries.
    if hasattr(value, "tolist"):
        return to_plain(value.tolist())
    raise ValueError(f"a parameter can't hold a value of the type {type(value).__name__}")


def from_plain(plain: Any) -> Any:
    """A new copy each time."""
    if isinstance(plain, list):
        return list(map(from_plain, plain))
    if not isinstance(plain, dict):
        return plain
    if is_table(plain):
        return {key: from_plain(item) for key, item in plain.items()}
    [(tag, content)] = plain.items()
    return dict(from_plain(content)) if tag == _ITEMS else _TIMES[tag].fromisoformat(content)


def is_table(plain: Any) -> bool:
    return isinstance(plain, dict) and not (len(plain) == 1 and next(iter(plain)) in (_ITEMS, *_TIMES))


def merged(below: Any, above: Any) -> Any:
    """`above` wins, and tables merge. Keys keep the order that they have in `below`."""
    if not (is_table(below) and is_table(above)):
        return below if above is UNSET else above
    return {key: merged(below.get(key, UNSET), above.get(key, UNSET)) for key in below | above}


def selected(table: Any, name: str) -> Any:
    for part in name.split("."):
        table = table.get(part, UNSET) if is_table(table) else UNSET
    return table


def nested(name: str, value: Any) -> Any:
    """The table that has just this value, at a dotted name."""
    for part in reversed(name.split(".")):
        value = {part: value}
    return value


def leaves(table: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value by its dotted name."""
    for key, value in table.items():
        if is_table(value) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def overlap(name: str, other: str) -> bool:
    """Whether they are the same, or one is a table that holds the other."""
    return f"{name}.".startswith(f"{other}.") or f"{other}.".startswith(f"{name}.")


def as_text(plain: Any) -> str:
    """The order of a table's keys counts, since a step can see it."""
    return MISSING if plain is UNSET else json.dumps(plain, separators=(",", ":"))


@lru_cache(maxsize=4)
def table_of(text: str) -> Any:
    """From `Project.params`. Callers must not change it."""
    return json.loads(text or "{}")


def name_of(access_name: str) -> str:
    """The parameter that an access is about."""
    return access_name.partition("=")[0]


def state_of(params: str, access_name: str) -> str:
    name, _, default = access_name.partition("=")
    return as_text(merged(json.loads(default) if default else UNSET, selected(table_of(params), name)))


def look_up(params: str, name: str, default: Any) -> tuple[Any, list[Access]]:
    """What `param(name, default)` gives, or UNSET, and the accesses that record it."""
    found = selected(table_of(params), name)
    accesses = []
    if default is not UNSET and (text := _exact_text(default)):
        accesses.append(Access(AccessKind.DEFAULTED_PARAM, f"{name}={text}", state_of(params, f"{name}={text}")))
    if found is not UNSET or not accesses:
        accesses.append(Access(AccessKind.PARAM, name, as_text(found)))
    return default if found is UNSET else merged(default, from_plain(found)), accesses


def states_in(accesses: Iterable[Access]) -> dict[str, str]:
    """By name, the states of the parameters that these reads saw, defaults included."""
    reads = sorted((each for each in accesses if each.kind in AccessKind.PARAMS), reverse=True)
    return dict(sorted({name_of(name): state for _, name, state in reads}.items()))


def params_in(accesses: Iterable[Access]) -> dict[str, Any]:
    """By name, the values that these reads saw, for a reply."""
    states = states_in(accesses).items()
    return {name: for_reply(state) for name, state in states if state not in (MISSING, UNSTABLE)}


def for_reply(state: str) -> Any:
    """As strict JSON can hold it: a date, or a number that is not finite, becomes text."""

    def untagged(plain: dict[str, Any]) -> Any:
        if is_table(plain):
            return plain
        [(tag, content)] = plain.items()
        return {str(key): value for key, value in content} if tag == _ITEMS else content

    return json.loads(state, parse_constant=str, object_hook=untagged)


def describe_change(name: str, before: str, now: str) -> str:
    """Such as "train.lr 0.1 → 0.2". Of two tables, it names the values that differ."""
    if UNSTABLE in (before, now):
        return f"{name} changed"
    old, new = (UNSET if state == MISSING else json.loads(state) for state in (before, now))
    if not (is_table(old) and is_table(new)):
        return _change(name, old, new)
    olds, news = dict(leaves(old, f"{name}.")), dict(leaves(new, f"{name}."))
    pairs = ((each, olds.get(each, UNSET), news.get(each, UNSET)) for each in olds | news)
    changes = [_change(each, was, is_now) for each, was, is_now in pairs if repr(was) != repr(is_now)]
    return ", ".join(changes[:3]) + ", ..." * (len(changes) > 3) or f"the order of {name} changed"


def _change(name: str, *values: Any) -> str:
    return f"{name} " + " → ".join("not set" if value is UNSET else shown(value) for value in values)


def shown(plain: Any, width: int = 60) -> str:
    text = json.dumps(plain, ensure_ascii=False)
    if isinstance(plain, dict) and not is_table(plain):
        text = str(from_plain(plain))
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _exact_text(default: Any) -> str:
    """Empty unless a source could give the very same value, which a tuple or a path is not."""
    try:
        plain = to_plain(default)
    except (ValueError, TypeError, RecursionError):
        return ""
    text = as_text(plain)
    return text if len(text) <= _LONGEST_DEFAULT and repr(from_plain(plain)) == repr(default) else ""
