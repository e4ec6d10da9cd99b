"""Turns values into artifacts and back."""

import io
import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from types import AsyncGeneratorType, GeneratorType
from typing import TYPE_CHECKING, Any, BinaryIO

from barca_core.host.interfaces import Store
from barca_core.host.registry import Registry
from barca_core.model.digests import digest, digest_file
from barca_core.model.errors import BarcaError, UsageError
from barca_core.model.nodes import Reader
from barca_core.model.providers import Provider
from barca_core.model.results import Artifact, Result, Shape
from barca_core.model.serializing import ANY_TABLE, ARCHIVE, FormatTrait, Unfit
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.serializers import BaseSerializer
from barca_core.project.stats import settled, signature
from barca_core.values.errors import LossKind, Lost, Unstorable, type_name
from barca_core.values.formats import holds_json
from barca_core.values.libraries import DataLibraries, is_claimed
from barca_core.values.reading import born_old, collector_paused, read_one, read_together
from barca_core.values.serializers import ArchiveFormat, completed
from barca_core.values.shapes import shape_of
from barca_core.values.spool import SMALL, Spool

if TYPE_CHECKING:
    from barca_core.values.held import HeldValue
    from barca_core.values.unpacked import UnpackedCopies

# A result has the fields of its artifact.
Reference = Artifact | Result
_FILES_AHEAD = 48
_SHORT_BYTES = 1 << 16


class StagedArtifact:
    """A serialized value that has no name yet. End it with `keep` or `discard`."""

    __slots__ = ("_artifact_io", "_spool", "data", "digest", "extension", "format", "held", "shape", "size")
    shape: Shape

    def __init__(self, artifact_io: "ArtifactIO", spool: Spool, format: str, extension: str) -> None:
        self._artifact_io = artifact_io
        self._spool = spool
        self.format = format
        self.extension = extension
        self.digest = spool.finish()
        self.size = spool.size
        # Empty unless it is small.
        self.data = spool.data
        self.held: HeldValue | None = None

    def open(self) -> BinaryIO:
        return open(self._spool.path, "rb") if self._spool.path else io.BytesIO(self._spool.data)

    def keep(self, name: str) -> None:
        if not self._spool.path:
            self._artifact_io.write_small(name, self._spool.data)
            return
        try:
            self._artifact_io.adopt(name, self._spool.path, self.digest)
            if self.held and self.held.is_alone():
                self._artifact_io.held = {(name, self.digest): self.held.value}
        finally:
            self.discard()

    def move(self, path: str) -> None:
        """Make it a file in the scratch folder, in place of a blob."""
        if self._spool.path:
            os.replace(self._spool.path, path)
        else:
            with open(path, "wb") as file:
                file.write(self._spool.data)

    def discard(self) -> None:
        self.held = None
        self._spool.discard()


class CheckedArtifact:
    """An artifact's file, whose digest has been checked."""

    __slots__ = ("_data", "path")

    def __init__(self, path: str, data: bytes | None) -> None:
        self.path = path
        self._data = data

    @property
    def in_memory(self) -> bool:
        return self._data is not None

    def read(self) -> bytes:
        if self._data is not None:
            return self._data
        with open(self.path, "rb", buffering=0) as file:
            return file.read()


class _KnownFile(NamedTuple):
    """A large file's digest, and the stat signature that it had then."""

    signature: str
    digest: str


class ArtifactIO:
    """Writes values to the local store in the format that fits them, and loads them back checked."""

    def __init__(self, registry: Registry, store: Store, folder: str, scratch: str) -> None:
        """The blobs of `store` are the files under `folder`, and `scratch` is on the same disk."""
        self.registry = registry
        self.libraries = DataLibraries(registry)
        self.store = store
        self._prefix = os.path.join(os.path.abspath(folder), "")
        self.scratch = os.path.abspath(scratch)
        self._serializers: dict[str, BaseSerializer] = {}
        self._table_formats = {p.name for p in registry.providers("serializer") if FormatTrait.TABLES in p.traits}
        self._known: dict[str, _KnownFile] = {}
        self._ahead: dict[str, bytes] = {}
        # By its path and digest, the large value that was stored last, if the next load can take it as it is.
        self.held: dict[tuple[str, str], Any] = {}
        self._offers: dict[type, list[str]] = {}
        # Whether archives are being loaded for a step, which has its copies to itself, and whether any has been.
        self.is_for_step = self.has_copies = False

    def stage(self, value: Any, serializer: str | None = None) -> StagedArtifact:
        """Write `value` in the named format, or else in the first that gives it back exactly."""
        offers = self._offers.get(type(value)) or self._offers_for(value)
        why = "no serializer claims its type"
        for name in (serializer,) if serializer else offers:
            # Only a format made for queries may see one: pickle would store the query and not its rows.
            if self.libraries.is_lazy(value):
                provider = self.registry.entry("serializer", name).provider
                value = value if self._claims(provider, value) else self.libraries.collected(value)
            try:
                return self._write(value, name, serializer is not None)
            except Unfit as unfit:
                why = str(unfit) or "the format does not fit it"
        if serializer:
            raise Unstorable(f"A value of type {type_name(value)} can't be stored as {serializer}: {why}.")
        raise Unstorable(f"A value of type {type_name(value)} can't be stored: {why}. Return plain data instead.")

    @cached_property
    def write_small(self) -> Callable[[str, bytes], None]:
        return getattr(self.store, "write_checked", self.store.write)

    def adopt(self, name: str, source: str, content: str) -> None:
        """Move a large file into the store and note its digest, so that reading it back needs no hashing."""
        # Any later write then changes the signature, even one in the same tick of the file system's clock.
        earlier = (written := os.stat(source)).st_mtime_ns - 1000
        os.utime(source, ns=(earlier, earlier))
        self.store.upload(name, source, move=True)
        if (stat := os.stat(self._prefix + name)).st_ino == written.st_ino:
            self._known[self._prefix + name] = _KnownFile(signature(stat), content)

    def known_files(self) -> list[tuple[str, _KnownFile]]:
        """The large artifacts that have been hashed, for `learn` in another process."""
        return list(self._known.items())

    def learn(self, known: Iterable[tuple[str, Iterable[str]]]) -> None:
        self._known.update((path, _KnownFile._make(fields)) for path, fields in known)

    def check(self, artifact: Reference) -> CheckedArtifact:
        """The artifact's file, if it holds the bytes that were written."""
        path, size = self._prefix + artifact.path, artifact.size
        try:
            data = (self._ahead.get(path) or read_one(path, size)) if size <= SMALL else None
            found = self._digest_large(path) if data is None else digest(data)
        except (FileNotFoundError, NotADirectoryError):
            raise Lost(f"{artifact.path} is missing", LossKind.MISSING) from None
        except (IsADirectoryError, PermissionError) as error:
            raise Lost(f"{artifact.path} can't be read: {error.strerror}", LossKind.UNLOADABLE) from None
        if found != artifact.digest:
            raise Lost(f"{artifact.path} is damaged", LossKind.DAMAGED)
        return CheckedArtifact(path, data)

    def read(self, artifact: Reference) -> bytes:
        return self.check(artifact).read()

    def load(self, artifact: Reference, reader: Reader = "") -> Any:
        """The value, with a table converted to what `reader` asks for."""
        value = self.restore(artifact, reader)
        return self.convert(value, reader) if self.libraries.type_of(value) else value

    def convert(self, table: Any, reader: Reader) -> Any:
        return self.libraries.convert(table, reader)

    def restore(self, artifact: Reference, reader: Reader) -> Any:
        """The value as its serializer gives it back, for which `reader` is only a wish."""
        if artifact.format != ARCHIVE:
            return self._decode(artifact, self.check(artifact), reader)
        from barca_core.values import archives

        folder = self._unpacked(artifact)
        path, format = archives.value_file(folder)
        inner = Artifact(artifact.path, format, "", os.path.getsize(path))
        return archives.with_paths(self._decode(inner, CheckedArtifact(path, None), reader), folder)

    @cached_property
    def copies(self) -> "UnpackedCopies":
        from barca_core.values.unpacked import UnpackedCopies

        self.has_copies = True
        return UnpackedCopies(self._prefix, self.scratch)

    def _unpacked(self, artifact: Reference) -> str:
        from tarfile import TarError

        from barca_core.values import archives

        def fill(folder: str) -> None:
            try:
                archives.unpack(self.check(artifact).path, folder)
            except (TarError, ValueError, FileExistsError) as error:
                raise Lost(f"{artifact.path} can't be unpacked: {error}", LossKind.UNLOADABLE) from None

        return (self.copies.borrow if self.is_for_step else self.copies.show)(artifact.digest, fill)

    def _decode(self, artifact: Reference, stored: CheckedArtifact, reader: Reader) -> Any:
        if self.held and artifact.size > SMALL:
            if (artifact.path, artifact.digest) in self.held:
                return self.held.popitem()[1]
            self.held.clear()
        serializer = self.serializer_of(artifact)
        if reader:
            # A library that is missing or too old is no fault of the artifact's.
            self.libraries.table_type(reader)
        holds_tables = artifact.format in self._table_formats
        try:
            # A table is few Python objects, however large.
            if artifact.size <= SMALL or holds_tables:
                value = serializer.load(stored, reader)
            else:
                with born_old():
                    value = serializer.load(stored, reader)
        except (MemoryError, BarcaError):
            raise
        except Exception as error:
            reason = f"{artifact.path} can't be loaded: {type(error).__name__}: {error}"
            raise Lost(reason, LossKind.UNLOADABLE) from None
        if holds_tables and not self.libraries.type_of(value):
            raise UsageError(
                f"{artifact.path} holds a {type_name(value)}, and no plugin provides that type of table.",
                "`barca plugins` lists what is loaded and what is disabled.",
            )
        return value

    def load_many(self, artifacts: Iterable[Reference], reader: Reader = "") -> list[Any]:
        """Load them all, or raise one Lost for all that are."""
        values: list[Any] = []
        rest, start, lost = iter(artifacts), 0, dict[int, Lost]()
        with collector_paused():
            while chunk := list(islice(rest, _FILES_AHEAD)):
                try:
                    values += self._load_together(chunk, reader)
                except Lost as error:
                    lost.update((start + index, error) for index in error.indexes)
                start += len(chunk)
        _raise_for_all(lost)
        return values

    def serializer(self, name: str) -> BaseSerializer:
        if name not in self._serializers:
            self._serializers[name] = completed(self.registry.build("serializer", name), self.libraries)
        return self._serializers[name]

    def serializer_of(self, artifact: Reference) -> BaseSerializer:
        if artifact.format == ARCHIVE:
            return ArchiveFormat()
        try:
            return self.serializer(artifact.format)
        except BarcaError:
            # One that is there but set up wrongly is the user's to fix.
            if artifact.format in self.registry.names("serializer"):
                raise
            reason = f"{artifact.path} was written by the serializer '{artifact.format}', which is gone"
            raise Lost(reason, LossKind.UNLOADABLE) from None

    def load_plain(self, artifacts: Sequence[Reference]) -> list[Any] | None:
        """The values of short JSON texts, parsed in one go. None if any is something else, or is lost."""
        names, _, digests, sizes = list(zip(*artifacts, strict=False))[: len(Artifact._fields)]
        kinds = {(each.format, each.path[-5:]): each for each in artifacts}.values()
        if max(sizes) > _SHORT_BYTES or not all(holds_json(self.registry, each) for each in kinds):
            return None
        datas = read_together([self._prefix + name for name in names], sizes)
        if tuple(map(digest, datas)) == digests:
            with suppress(ValueError, RecursionError):
                return list(json.loads((b"[%b]" % b",".join(datas)).decode()))
        return None

    def _load_together(self, artifacts: list[Reference], reader: Reader) -> list[Any]:
        if not reader and (values := self.load_plain(artifacts)) is not None:
            return values
        small = {self._prefix + each.path: each.size for each in artifacts if each.size <= SMALL}
        self._ahead = dict(zip(small, read_together(list(small), small.values()), strict=False))
        try:
            # Whatever is wrong with one of them, loading it by itself says what.
            return load_each(lambda artifact: self.load(artifact, reader), artifacts)
        finally:
            self._ahead = {}

    def _digest_large(self, path: str) -> str:
        """Hashed once, though every key of a node may load it."""
        began, stat = time.time_ns(), os.stat(path)
        seen, found = self._known.get(path, ("", ""))
        if seen != signature(stat):
            found = digest_file(path)
            if settled(stat, began):
                self._known[path] = _KnownFile(signature(stat), found)
        return found

    def _claims(self, provider: Provider, value: Any) -> bool:
        """Whether a serializer claims the value's type, other than by claiming everything."""
        if ANY_TABLE in provider.claims and self.libraries.type_of(value):
            return True
        return any(is_claimed(type(value), claim) for claim in provider.claims)

    def _offers_for(self, value: Any) -> list[str]:
        if isinstance(value, GeneratorType | AsyncGeneratorType):
            raise Unstorable("A generator can't be stored, as it can be read only once. Return a list instead.")
        kind = type(value)
        self._offers[kind] = [
            provider.name
            for provider in self.registry.providers("serializer")
            if "*" in provider.claims or self._claims(provider, value)
        ]
        return self._offers[kind]

    def _write(self, value: Any, name: str, forced: bool) -> StagedArtifact:
        serializer = self.serializer(name)
        spool: Any = Spool(self.scratch)
        try:
            serializer.dump(value, spool, forced=forced)
            staged = StagedArtifact(self, spool, name, serializer.extension)
            staged.shape = serializer.shape(value, staged.open) or shape_of(value, self.libraries)
            if spool.path and serializer.wrote_unshared():
                from barca_core.values.held import HeldValue

                staged.held = HeldValue(value)
            return staged
        except BaseException:
            spool.discard()
            if spool.fault:
                raise spool.fault from None
            raise


def load_each(load: Callable[[Reference], Any], artifacts: Iterable[Reference]) -> list[Any]:
    """Load them all, or raise one Lost for all that are."""
    values, lost = [], dict[int, Lost]()
    with collector_paused():
        for index, artifact in enumerate(artifacts):
            try:
                values.append(load(artifact))
            except Lost as error:
                lost[index] = error
    _raise_for_all(lost)
    return values


def _raise_for_all(lost: dict[int, Lost]) -> None:
    if lost:
        first = lost[min(lost)]
        raise Lost(first.reason, first.kind, list(lost))
