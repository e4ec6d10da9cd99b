"""Exports cached results to a sink: a file for each key, or a folder for each in Hive's layout."""

import os
import shutil
import tempfile
from collections.abc import Container, Sequence

from barca_core.model.errors import BarcaError
from barca_core.model.nodes import Sink
from barca_core.plugin.sinks import Destination, StorageOptions
from barca_core.sinks.destinations import LocalFolder, locate, put_folder
from barca_core.sinks.files import format_of, write_file, write_parts
from barca_core.sinks.paths import MARKER, KeyTexts, file_name, folder_name, is_mark, is_part, key_folder
from barca_core.sinks.result_files import copy_file, copy_folder, listed_in
from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.errors import Lost, Unstorable

Items = Sequence[tuple[KeyTexts, Reference]]


def export(
    artifact_io: ArtifactIO,
    sink: Sink,
    root: str,
    storage_options: StorageOptions,
    dimensions: Sequence[str],
    items: Items,
    current: Sequence[KeyTexts] | None,
    shared: Container[str] = (),
) -> None:
    """Write each key's result. A key is the text of each dimension, and a dataset's folders nest in that order.

    `current`, if given, is every key of the node: a dataset loses the folders of all others, even with no `items`.
    Raises Lost for an artifact that is, and Unstorable for any other fault.
    """
    try:
        destination, name = locate(artifact_io.registry, sink.path, root, storage_options)
        if isinstance(destination, LocalFolder):
            keys = [key for key, _ in items] if current is None else current
            names = [file_name(name, dimensions, k, shared) if name else folder_name(dimensions, k) for k in keys]
            _check_case(destination, names)
        os.makedirs(artifact_io.scratch, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=artifact_io.scratch) as scratch:
            draft = os.path.join(scratch, "draft")
            if not name:
                _export_dataset(artifact_io, sink, destination, draft, dimensions, items, current)
                return
            format = sink.serializer or format_of(artifact_io, name)
            for key, artifact in items:
                if not copy_file(artifact_io, artifact, sink, draft):
                    write_file(artifact_io, artifact, format, draft)
                destination.put(file_name(name, dimensions, key, shared), draft)
    except Lost:
        raise
    except Exception as error:
        # Each store has errors of its own.
        why = str(error) if isinstance(error, Unstorable | BarcaError) else f"{type(error).__name__}: {error}"
        raise Unstorable(why) from None


def _export_dataset(
    artifact_io: ArtifactIO,
    sink: Sink,
    destination: Destination,
    draft: str,
    dimensions: Sequence[str],
    items: Items,
    current: Sequence[KeyTexts] | None,
) -> None:
    marked = bool(destination.states([MARKER])[0])
    # Listing every key's files for each few that run would be quadratic.
    folders = [folder_name(dimensions, key) for key, _ in items] if marked and current is None else [""]
    found = [name for folder in folders for name in destination.files(folder) if name != MARKER]
    # Another worker may have marked the folder and written to it since.
    marked = marked or (bool(found) and bool(destination.states([MARKER])[0]))
    foreign = {name for name in found if not (marked and is_part(name))}
    for mark in (MARKER, *filter(is_mark, found)) if marked and foreign else ():
        foreign -= listed_in(destination, mark)
    if foreign:
        raise Unstorable(f"it holds '{min(foreign)}', which barca did not write. Move that, or choose an empty folder.")
    if not marked:
        _touch(draft + MARKER)
        destination.put(MARKER, draft + MARKER)
    for key, artifact in items:
        shutil.rmtree(draft, ignore_errors=True)
        os.mkdir(draft)
        if not copy_folder(artifact_io, artifact, sink, draft):
            write_parts(artifact_io, artifact, sink, dict(zip(dimensions, key, strict=True)), draft)
            if not key:
                _touch(os.path.join(draft, MARKER))
        put_folder(destination, folder_name(dimensions, key), draft)
    if current is not None:
        if isinstance(destination, LocalFolder):
            destination.sweep()
        wanted = {folder_name(dimensions, key) for key in current}
        destination.remove(
            sorted((name for name in found if key_folder(name, len(dimensions)) not in wanted), key=is_mark)
        )


def _check_case(destination: LocalFolder, names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(name.casefold(), name)) != name:
            if destination.ignores_case():
                raise Unstorable(f"this file system can't tell '{other}' from '{name}'. Change one of the keys.")
            return


def _touch(path: str) -> None:
    with open(path, "wb"):
        pass
