"""Checks the keywords of a decorator, other than those that connect nodes."""

from collections.abc import Callable
from typing import Any

from barca_core.analysis.facts import Value
from barca_core.graph.problems import Invalid
from barca_core.graph.reading import UNKNOWN, Reading, not_imported, shown
from barca_core.model.nodes import Cron, Sink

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
    "lock": _optional(_TEXT),
    "batch": _optional(
        (lambda value: value == "all" or _is_count(value), 'a size, "all", batches(...) or batches_by(...)')
    ),
    "cutoff": _SWITCH,
    "track_reads": _SWITCH,
    "files": _optional((_is_texts, 'a list of globs, like ["data/*.csv"]')),
    "max_failures": _optional(_COUNT),
    "path": _TEXT,
    "partition_by": _optional(
        (lambda value: _is_text(value) or _is_texts(value), "a column's name, or a list of them")
    ),
    "rows_per_file": _optional(_COUNT),
}
_SHARED = (
    *("name", "inputs", "partitions", "serializer", "freshness", "timeout_seconds", "retries", "retry_backoff", "env"),
    *("weight", "lock", "description", "tags"),
)
KEYWORDS = {
    "asset": (*_SHARED, "batch", "cutoff", "track_reads", "files", "deterministic"),
    "task": (*_SHARED, "batch"),
    "sensor": _SHARED,
}


def checked(reading: Reading, keyword: str, value: Value) -> Any:
    is_valid, expected = _CHECKS[keyword]
    constant = reading.constant(value)
    if constant is UNKNOWN:
        remedy = f"Write {expected} in the decorator, or name a constant that holds it."
        raise Invalid(value[2], f"{keyword}={shown(value)} can't be read without running the file.", remedy)
    if not is_valid(constant):
        raise Invalid(value[2], f"{keyword}= has a value that is not valid.", f"Give {expected}.")
    return tuple(constant) if type(constant) is list else constant


def read_options(reading: Reading, kind: str, given: dict[str, Value]) -> dict[str, Any]:
    """The fields of a Node that these keywords set, and "name"."""
    fields: dict[str, Any] = {"freshness": "manual"} if kind == "sensor" else {}
    for keyword, value in given.items():
        if keyword == "freshness":
            fields |= _freshness(reading, kind, value)
        elif keyword == "batch" and reading.marker(value) in ("batches", "batches_by"):
            fields["batch"] = "groups"
        elif keyword == "description":
            fields["description"] = description(reading, value)
        elif keyword == "retries":
            fields["retries"] = max(1, checked(reading, keyword, value))
        elif keyword == "tags":
            fields["tags"] = _tags(reading.constant(value))
        elif keyword in _CHECKS and (constant := checked(reading, keyword, value)) is not None:
            fields[keyword] = tuple(dict.fromkeys(constant)) if type(constant) is tuple else constant
    return fields


def description(reading: Reading, value: Value) -> str:
    """It can't change a result, so one that only running the file would give is left out."""
    text = reading.constant(value)
    return text if type(text) is str else ""


def _tags(tags: Any) -> tuple[tuple[str, str], ...]:
    if type(tags) is dict:
        return tuple((str(key), str(value)) for key, value in tags.items())
    return tuple((str(tag), "") for tag in tags) if type(tags) in (list, tuple) else ()


def _freshness(reading: Reading, kind: str, value: Value) -> dict[str, Any]:
    marker = reading.marker(value)
    if marker == "Always" and kind == "sensor":
        remedy = "Leave freshness= out, or give a Schedule. A sensor already runs whenever a command needs it."
        raise Invalid(value[2], "a sensor can't have freshness=Always.", remedy)
    if marker in ("Always", "Manual"):
        return {"freshness": marker.lower()}
    if marker != "Schedule":
        remedy = not_imported(value) or 'Write Always, Manual or Schedule("0 5 * * *") in the decorator.'
        raise Invalid(value[2], f"freshness={shown(value)} is not valid.", remedy)
    given = reading.arguments(value, "Schedule", ("cron",), Cron._fields[1:])
    expression = _cron(given.pop("cron"), reading.names.modules.disk.verdicts)
    return {
        "freshness": "schedule",
        "schedule": Cron(expression, **{k: checked(reading, k, v) for k, v in given.items()}),
    }


def _cron(value: Value, verdicts: dict[str, bool]) -> str:
    remedy = 'Write five fields, like "0 5 * * *", or six with the seconds first.'
    if value[0] != "literal" or type(text := value[1]) is not str:
        raise Invalid(value[2], f"Schedule needs a cron expression as a string literal, not {shown(value)}.", remedy)
    if (key := f"cron {text}") not in verdicts:
        from croniter import croniter

        fields = text.lower().split()
        # croniter also takes "R" and "H", which pick a time at random.
        is_plain = len(fields) in (5, 6) and not any(field[0] in "rh" for field in fields)
        verdicts[key] = is_plain and croniter.is_valid(text, second_at_beginning=True, strict=True)
    if not verdicts[key]:
        raise Invalid(value[2], f"Schedule({text!r}) is not a valid cron expression.", remedy)
    return text


def read_sink(reading: Reading, value: Value) -> Sink:
    given = reading.arguments(value, "@sink", ("path",), Sink._fields[2:])
    fields = {keyword: checked(reading, keyword, each) for keyword, each in given.items()}
    columns = fields.pop("partition_by", None) or ()
    sink = Sink(line=value[2], partition_by=(columns,) if type(columns) is str else columns, **fields)
    if (sink.partition_by or sink.rows_per_file) and not sink.path.endswith("/"):
        remedy = f"End the path with a slash: '{sink.path}/'."
        raise Invalid(value[2], "partition_by= and rows_per_file= are for a sink that is a folder.", remedy)
    return sink
