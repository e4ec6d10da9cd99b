"""What passes between the core and the plugins that store values."""

from enum import StrEnum
from typing import Protocol

# Among a serializer's claims: every type of table that a plugin provides, lazy ones included.
ANY_TABLE = "*table"

# The format of a result that holds files. The core reads and writes it, and the value inside has a format of its own.
ARCHIVE = "files"

# Two roles, which a type of table takes with a second provider that has this name, the same target and no claims.
# The type that a parameter with no annotation receives.
DEFAULT_TABLE = "default"
# The type that all others are converted through.
COMMON_TABLE = "common"


class FormatTrait(StrEnum):
    """A fact about a format, listed in its provider's `traits` so that no serializer is imported to learn it.

    Leaving one out is always safe.
    """

    # An artifact names no class or function, so it stays right when they are edited and loads without the project.
    DATA_ONLY = "data_only"
    # An artifact is UTF-8 JSON that says all there is to the value, so a JSON parser may stand in for `load`.
    JSON_TEXT = "json_text"
    # It holds tables and nothing else.
    TABLES = "tables"
    # `first_rows` reads just the start of an artifact, so one of any size can be previewed.
    READS_START = "reads_start"


class Unfit(Exception):
    """A value has no exact form in a format, or a table in Arrow. After `dump`, the next serializer is tried."""


class Stored(Protocol):
    """An artifact whose digest has been checked."""

    @property
    def path(self) -> str:
        """An absolute path on this machine, for readers that are lazy or want a file."""

    @property
    def in_memory(self) -> bool:
        """Whether `read` is free, as it is for a small artifact, whose bytes were read to check them."""

    def read(self) -> bytes: ...
