"""Gives every format all the methods of `BaseSerializer`, whatever its plugin has left out."""

from typing import Any, BinaryIO

from barca_core.host.interfaces import Serializer
from barca_core.model.nodes import Reader
from barca_core.model.serializing import Stored, Unfit
from barca_core.plugin.serializers import BaseSerializer
from barca_core.values.libraries import DataLibraries


class _MinimalSerializer(BaseSerializer):
    """Gives the defaults of `BaseSerializer` to a serializer that has only `dump` and `load`."""

    def __init__(self, serializer: Serializer) -> None:
        self._serializer = serializer
        self.extension = serializer.extension

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        self._serializer.dump(value, file, forced=forced)

    def load(self, stored: Stored, reader: Reader) -> Any:
        return self._serializer.load(stored, reader)


class ArchiveFormat(BaseSerializer):
    """The defaults of `BaseSerializer`, for a result that holds files. `ArtifactIO` itself reads and writes those."""

    extension = "tar"
    sampled = False

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        raise Unfit("only a step's own folders make an archive")

    def load(self, stored: Stored, reader: Reader) -> Any:
        raise Unfit("an archive has to be unpacked")


def completed(serializer: Serializer, libraries: DataLibraries) -> BaseSerializer:
    """A newly built serializer, made ready for use."""
    complete = serializer if isinstance(serializer, BaseSerializer) else _MinimalSerializer(serializer)
    complete.libraries = libraries
    return complete
