"""The ways in which a value fails to be stored or to come back."""

from collections.abc import Sequence
from enum import Enum


class Unstorable(Exception):
    """A value that can't be stored or exported as asked. The message says what to do instead."""


class LossKind(Enum):
    """Why an artifact gives no value."""

    MISSING = "missing"
    DAMAGED = "damaged"
    # The file can't be opened, or its bytes are right but can't be decoded here. Another copy would be no better.
    UNLOADABLE = "unloadable"


class Lost(Exception):
    """The error for an artifact that is missing, damaged or unloadable, so its step has to run again."""

    def __init__(self, reason: str, kind: LossKind, indexes: Sequence[int] = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        self.kind = kind
        # Among several artifacts, the position of every lost one. `reason` and `kind` are about the first.
        self.indexes = indexes


def type_name(value: object) -> str:
    kind = type(value)
    package = str(kind.__module__).partition(".")[0].lstrip("_")
    return kind.__qualname__ if package == "builtins" else f"{package}.{kind.__qualname__}"
