"""The interface of a serializer."""

from typing import Any, BinaryIO, Protocol

from barca_core.model.nodes import Reader
from barca_core.model.serializing import Stored


class Serializer(Protocol):
    """Writes values in one file format and reads them back. It is built with its `[plugins.<name>]` table.

    This is all that a serializer needs. `barca_core.plugin.serializers.BaseSerializer` has what it may add.
    """

    # Without the dot.
    extension: str

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        """Write `value`, or raise `Unfit` unless `load` would give back an equal value of the same types.

        `forced` means that the user named this format, and so accepts its usual conversions.
        """

    def load(self, stored: Stored, reader: Reader) -> Any:
        """The value. A format for tables may honour `reader`; the core converts any table that doesn't match it."""
