"""What passes between the core and a serializer."""

from typing import Protocol


class Unfit(Exception):
    """Raised by `dump` when the format would not give this value back exactly. The next serializer is tried."""


class Stored(Protocol):
    """An artifact whose digest has been checked."""

    @property
    def path(self) -> str:
        """An absolute path on this machine, for readers that are lazy or want a file."""

    def read(self) -> bytes: ...
