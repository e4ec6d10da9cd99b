"""The ways in which a value fails to be stored or to come back."""

from collections.abc import Sequence


class Unstorable(Exception):
    """A value that can't be stored or exported as asked. The message says what to do instead."""


class Lost(Exception):
    """An artifact that is missing, damaged or unloadable, so its step has to run again."""

    def __init__(self, reason: str, indexes: Sequence[int] = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        # Among several artifacts, the position of every lost one. `reason` is about the first.
        self.indexes = indexes


def type_name(value: object) -> str:
    kind = type(value)
    package = str(kind.__module__).partition(".")[0].lstrip("_")
    return kind.__qualname__ if package == "builtins" else f"{package}.{kind.__qualname__}"
