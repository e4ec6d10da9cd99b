"""Reads the arguments of time dimensions, and of the inputs that choose among an upstream node's keys."""

from datetime import date, datetime
from typing import Any

from barca_core.analysis.facts import Argument, ArgumentForm, as_argument
from barca_core.analysis.options import UNKNOWN, Evaluator, call_arguments, checked
from barca_core.model.nodes import Dimension, KeySelector
from barca_core.model.problems import Invalid

_TIME_KEYWORDS = ("start", "end", "timezone", "current")
_GATHERING = ("keys", "skip_failed")
_SELECTOR_KEYWORDS = {"collect": ("over", *_GATHERING), "window": ("before", "after", "complete", *_GATHERING)}
_DATES: dict[str, Any] = {"datetime.date": date, "datetime.datetime": datetime}


def read_time_dimension(reader: Evaluator, unit: str, call: Argument) -> Dimension:
    """It has no name yet. If only running the file gives its arguments, it has no range either."""
    from barca_core.model.periods import time_range, time_remedy

    positional = _TIME_KEYWORDS[: min(len(call.content[1]), 2)]
    given = call_arguments(call, unit, positional, _TIME_KEYWORDS[len(positional) :])
    values = {keyword: _value(reader, each) for keyword, each in given.items()}
    if UNKNOWN in values.values():
        if not reader.is_importable:
            raise Invalid(call.line, f"the arguments of {unit}(...) are not literals.", "Write them out.")
        return Dimension("", "", unit=unit)
    try:
        return Dimension("", "", unit=unit, range=time_range(**{"start": None, **values}))
    except ValueError as error:
        raise Invalid(call.line, f"{unit}(...) is not valid: {error}.", time_remedy(unit)) from None


def read_selector(reader: Evaluator, marker: str, call: Argument) -> tuple[Argument, KeySelector]:
    """The node that `collect`, `window` or `pick` names, and its keywords."""
    keywords = _SELECTOR_KEYWORDS.get(marker) or tuple(filter(None, (name for name, _ in call.content[2])))
    node = as_argument(call.content[1][0]) if call.content[1] else call
    positional = ("the node", *keywords[: len(call.content[1]) - 1 if marker == "window" else 0][:2])
    given = call_arguments(call, marker, positional[: len(call.content[1]) or 1], keywords)
    del given["the node"]
    if marker != "pick":
        fields = {keyword: checked(reader, keyword, each) for keyword, each in given.items()}
        over = fields.pop("over", None) or ()
        return node, KeySelector(over=(over,) if type(over) is str else over, **fields)
    if not given:
        raise Invalid(call.line, "pick names no key.", f'Write it like pick({node}, region="emea").')
    return node, KeySelector(picked=tuple((name, _key_text(reader, name, each)) for name, each in given.items()))


def _key_text(reader: Evaluator, name: str, argument: Argument) -> str:
    if (key := _value(reader, argument)) is UNKNOWN:
        message = f"{name}={argument} can't be read without running the file."
        raise Invalid(argument.line, message, "Write the key's text, or name a constant that holds it.")
    return str(key)


def _value(reader: Evaluator, argument: Argument) -> Any:
    """As `constant`, which knows no dates."""
    if (value := reader.constant(argument)) is not UNKNOWN:
        return value
    home, call = reader.follow(argument)
    if call.form != ArgumentForm.CALL or not (kind := _DATES.get(home.library_name(call))):
        return UNKNOWN
    numbers = [home.constant(as_argument(each)) for each in call.content[1]]
    if call.content[2] or UNKNOWN in numbers:
        return UNKNOWN
    try:
        return kind(*numbers)
    except (TypeError, ValueError, OverflowError) as error:
        raise Invalid(argument.line, f"{call} is no date: {error}.", "Correct it.") from None
