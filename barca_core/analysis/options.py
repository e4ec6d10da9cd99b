"""Checks the keywords of a decorator, other than those that connect nodes."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from barca_core.analysis.facts import Argument, ArgumentForm, as_argument
from barca_core.analysis.known_names import MARKERS
from barca_core.analysis.sources import Sources
from barca_core.model.errors import did_you_mean
from barca_core.model.kinds import TRAITS, Kind
from barca_core.model.nodes import Cron, Sink
from barca_core.model.problems import Invalid
from barca_core.model.sink_paths import fill_path

# The value of an argument that only running its file would give.
UNKNOWN: Any = object()
_LARGEST = 2**62
Check = tuple[Callable[[Any], bool], str]


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 < value < _LARGEST


def _is_seconds(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < _LARGEST


def _is_text(value: Any) -> bool:
    return type(value) is str and bool(value.strip()) and "\0" not in value


def _is_texts(value: Any) -> bool:
    return type(value) in (list, tuple) and all(map(_is_text, value))


def _optional(check: Check) -> Check:
    return lambda value: value is None or check[0](value), check[1]


_COUNT: Check = _is_count, "a whole number, 1 or more"
_TEXT: Check = _is_text, "a string that is not empty"
_SWITCH: Check = lambda value: type(value) is bool, "True or False"
_PERIODS: Check = lambda value: type(value) is int and 0 <= value <= 10**6, "a number of periods, from 0 to a million"
_AGE = r"\d{1,12}(\.\d+)?[smhd]|forever"
_RATE = r"[0-9]{1,9}(\.[0-9]{1,9})?/(s|min|h)"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_CHECKS: dict[str, Check] = {
    "name": _optional(
        (
            lambda name: _is_text(name) and name.isprintable() and not set(name) & set(",[]"),
            "a string with no ',', '[' or ']'",
        )
    ),
    "serializer": _optional(_TEXT),
    "timeout_seconds": _optional((lambda value: _is_seconds(value) and value > 0, "a number of seconds above 0")),
    "retries": (
        lambda value: type(value) is int and 0 <= value < _LARGEST,
        "the total number of attempts, as a whole number",
    ),
    "retry_backoff": (_is_seconds, "a number of seconds"),
    "env": _optional(
        (lambda names: _is_texts(names) and "=" not in "".join(names), 'a list of names, like ["REGION"]')
    ),
    "weight": _COUNT,
    "concurrency": _optional(_COUNT),
    "rate": _optional(
        (
            lambda value: type(value) is str and bool(re.fullmatch(_RATE, value)) and float(value.split("/")[0]) > 0,
            'a number of starts above 0, like "5/s", "60/min" or "1000/h"',
        )
    ),
    "lock": _optional(_TEXT),
    "batch": _optional(
        (lambda value: value == "all" or _is_count(value), 'a size, "all", batches(...) or batches_by(...)')
    ),
    "isolation": _optional((lambda value: value in ("key", "node"), '"key" or "node"')),
    "cutoff": _SWITCH,
    "external": _optional(_SWITCH),
    "track_reads": _SWITCH,
    "files": _optional((_is_texts, 'a list of globs, like ["data/*.csv"]')),
    "max_failures": _optional(_COUNT),
    "path": _TEXT,
    "partition_by": _optional(
        (lambda value: _is_text(value) or _is_texts(value), "a column's name, or a list of them")
    ),
    "rows_per_file": _optional(_COUNT),
    "max_age": _optional(
        (
            lambda value: type(value) is str and bool(re.fullmatch(_AGE, value)),
            'a time like "90s", "15m", "6h" or "7d", or "forever"',
        )
    ),
    **dict.fromkeys(("lookback", "before", "after"), _PERIODS),
    "pin_after": _optional(_PERIODS),
    **dict.fromkeys(("blocking", "complete", "keys", "skip_failed"), _SWITCH),
    "over": _optional(
        (lambda value: _is_text(value) or (_is_texts(value) and bool(value)), "a dimension's name, or a list of them")
    ),
}
_SHARED = (
    *("name", "inputs", "partitions", "serializer", "freshness", "timeout_seconds", "retries", "retry_backoff", "env"),
    *("weight", "concurrency", "rate", "lock", "isolation", "description", "tags"),
)
KEYWORDS: dict[Kind, tuple[str, ...]] = {
    "asset": (
        *_SHARED,
        "batch",
        "cutoff",
        "external",
        "track_reads",
        "files",
        "deterministic",
        "max_age",
        "lookback",
        "pin_after",
    ),
    "task": (*_SHARED, "batch"),
    "sensor": _SHARED,
    "check": ("name", "inputs", "blocking", "description", "tags", "retries", "timeout_seconds"),
}


class Evaluator(Protocol):
    """Gives the values of a decorator's arguments, so that they can be validated. `DecoratorReader` is one."""

    sources: Sources
    is_importable: bool

    def marker(self, argument: Argument) -> str: ...

    def constant(self, argument: Argument) -> Any: ...

    def follow(self, argument: Argument) -> "tuple[Evaluator, Argument]": ...

    def library_name(self, argument: Argument) -> str: ...


def call_arguments(
    call: Argument, what: str, positional: tuple[str, ...], keywords: tuple[str, ...] = ()
) -> dict[str, Argument]:
    """A call's arguments by name. The positional ones are required."""
    _, given, named = call.content if call.form == ArgumentForm.CALL else ((), (), ())
    if len(given) != len(positional):
        wanted = f"{' and '.join(positional)} as its only positional argument" if positional else "keywords only"
        example = ", ".join([*positional, *(f"{keyword}=..." for keyword in keywords[:1])])
        raise Invalid(call.line, f"{what} takes {wanted}.", f"Write {what}({example}).")
    found = dict(zip(positional, map(as_argument, given), strict=True))
    for keyword, plain in named:
        argument = found[keyword] = as_argument(plain)
        if keyword is None:
            remedy = "Write each keyword out: barca reads them from the source."
            raise Invalid(argument.line, f"{what} can't take `**` arguments.", remedy)
        if keyword not in keywords:
            near = did_you_mean(keyword, keywords, f"It takes: {', '.join(keywords) or 'no keywords'}.")
            raise Invalid(argument.line, f"{what} has no keyword '{keyword}'.", near)
    return found


def not_imported(argument: Argument) -> str | None:
    """A remedy for a marker that the file uses without importing it."""
    name = "".join(argument.dotted[:1])
    return f"Import it: from barca import {name}" if name in MARKERS else None


def checked(reader: Evaluator, keyword: str, value: Argument) -> Any:
    is_valid, expected = _CHECKS[keyword]
    constant = reader.constant(value)
    if constant is UNKNOWN:
        remedy = f"Write {expected} in the decorator, or name a constant that holds it."
        raise Invalid(value.line, f"{keyword}={value} can't be read without running the file.", remedy)
    if not is_valid(constant):
        raise Invalid(value.line, f"{keyword}= has a value that is not valid.", f"Give {expected}.")
    return tuple(constant) if type(constant) is list else constant


def read_options(reader: Evaluator, kind: Kind, given: dict[str, Argument]) -> Iterator[tuple[str, Any]]:
    """The fields of a Node that these keywords set. The id comes first, so that a node with a mistake has it too."""
    if "name" in given and (name := checked(reader, "name", given.pop("name"))):
        yield "id", name
    if TRAITS[kind].observes:
        yield "freshness", "manual"
    if "concurrency" in given and "weight" not in given and checked(reader, "concurrency", given["concurrency"]):
        yield "weight", 0
    for keyword, value in given.items():
        if keyword == "freshness":
            yield from _freshness(reader, kind, value).items()
        elif keyword == "batch" and reader.is_importable and reader.marker(value) in ("batches", "batches_by"):
            yield keyword, "groups"
        elif keyword == "description":
            yield keyword, description(reader, value)
        elif keyword == "retries":
            yield keyword, max(1, checked(reader, keyword, value))
        elif keyword == "max_age" and (age := checked(reader, keyword, value)):
            yield "has_max_age", True
            yield keyword, None if age == "forever" else float(age[:-1]) * _SECONDS[age[-1]]
        elif keyword == "rate" and (rate := checked(reader, keyword, value)):
            starts, _, unit = rate.partition("/")
            yield "interval", _SECONDS[unit[0]] / float(starts)
        elif keyword == "tags":
            yield keyword, _tags(reader.constant(value))
        elif keyword in _CHECKS and (constant := checked(reader, keyword, value)) is not None:
            yield keyword, tuple(dict.fromkeys(constant)) if type(constant) is tuple else constant


def description(reader: Evaluator, value: Argument) -> str:
    """It can't change a result, so one that only running the file would give is left out."""
    text = reader.constant(value)
    return text if type(text) is str else ""


def _tags(tags: Any) -> tuple[tuple[str, str], ...]:
    if type(tags) is dict:
        return tuple((str(key), str(value)) for key, value in tags.items())
    return tuple((str(tag), "") for tag in tags) if type(tags) in (list, tuple) else ()


def _freshness(reader: Evaluator, kind: Kind, value: Argument) -> dict[str, Any]:
    marker = reader.marker(value)
    if marker == "Always" and TRAITS[kind].observes:
        remedy = "Leave freshness= out, or give a Schedule. A sensor already runs whenever a command needs it."
        raise Invalid(value.line, "a sensor can't have freshness=Always.", remedy)
    if marker in ("Always", "Manual"):
        return {"freshness": marker.lower()}
    if marker != "Schedule":
        remedy = not_imported(value) or 'Write Always, Manual or Schedule("0 5 * * *") in the decorator.'
        raise Invalid(value.line, f"freshness={value} is not valid.", remedy)
    given = call_arguments(value, "Schedule", ("cron",), Cron._fields[1:])
    expression = _cron(given.pop("cron"), reader.sources.disk.verdicts)
    return {
        "freshness": "schedule",
        "schedule": Cron(expression, **{k: checked(reader, k, v) for k, v in given.items()}),
    }


def _cron(value: Argument, verdicts: dict[str, bool]) -> str:
    remedy = 'Write five fields, like "0 5 * * *", or six with the seconds first.'
    if value.form != ArgumentForm.LITERAL or type(text := value.content) is not str:
        raise Invalid(value.line, f"Schedule needs a cron expression as a string literal, not {value}.", remedy)
    if (key := f"cron {text}") not in verdicts:
        from croniter import croniter

        fields = text.lower().split()
        # croniter also takes "R" and "H", which pick a time at random.
        is_plain = len(fields) in (5, 6) and not any(field[0] in "rh" for field in fields)
        verdicts[key] = is_plain and croniter.is_valid(text, second_at_beginning=True, strict=True)
    if not verdicts[key]:
        raise Invalid(value.line, f"Schedule({text!r}) is not a valid cron expression.", remedy)
    return text


def read_sink(reader: Evaluator, value: Argument) -> Sink:
    given = call_arguments(value, "@sink", ("path",), Sink._fields[2:])
    fields = {keyword: checked(reader, keyword, each) for keyword, each in given.items()}
    columns = fields.pop("partition_by", None) or ()
    sink = Sink(line=value.line, partition_by=(columns,) if type(columns) is str else columns, **fields)
    if (sink.partition_by or sink.rows_per_file) and not sink.path.endswith("/"):
        remedy = f"End the path with a slash: '{sink.path}/'."
        raise Invalid(value.line, "partition_by= and rows_per_file= are for a sink that is a folder.", remedy)
    try:
        fill_path(sink.path, dict.fromkeys(re.findall(r"\{([^{}]+)\}", sink.path), ""))
    except KeyError as unknown:
        remedy = "A path may hold {env}, or a parameter's name in braces. For a brace itself, write it twice."
        raise Invalid(value.line, f"barca can't fill in '{unknown.args[0]}' in this sink's path.", remedy) from None
    return sink
