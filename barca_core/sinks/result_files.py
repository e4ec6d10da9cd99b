"""Exports the files of a result that is a path into its `output_dir()`."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from barca_core.model.nodes import Sink
from barca_core.model.serializing import ARCHIVE
from barca_core.plugin.sinks import Destination
from barca_core.sinks.destinations import LocalFolder
from barca_core.sinks.paths import MARKER
from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.errors import Unstorable, type_name


def copy_file(artifact_io: ArtifactIO, artifact: Reference, sink: Sink, target: str) -> bool:
    """False if the result is no such path, or if the sink names a format for the value itself."""
    if artifact.format != ARCHIVE or sink.serializer:
        return False
    with _returned_path(artifact_io, artifact, alone=False) as path:
        if path and os.path.isdir(path):
            raise Unstorable("the result is a folder. End the sink's path with /, or return a file in it.")
        if path:
            shutil.copy(path, target)
    return bool(path)


def copy_folder(artifact_io: ArtifactIO, artifact: Reference, sink: Sink, folder: str) -> bool:
    """Fill one key's folder, and list its files in a mark of its own. False as for `copy_file`."""
    if artifact.format != ARCHIVE or sink.serializer:
        return False
    with _returned_path(artifact_io, artifact, alone=True) as path:
        if not path:
            return False
        if sink.partition_by or sink.rows_per_file:
            raise Unstorable("partition_by= and rows_per_file= divide a table, and the result is files.")
        if os.path.isdir(path):
            shutil.copytree(path, folder, copy_function=shutil.copy, dirs_exist_ok=True)
        else:
            shutil.copy(path, folder)
    names = sorted(LocalFolder(folder).files(""))
    with open(os.path.join(folder, MARKER), "w", encoding="ascii") as mark:
        json.dump({"files": names}, mark)
    return True


def listed_in(destination: Destination, mark: str) -> set[str]:
    """The files that a mark vouches for, and the mark itself."""
    try:
        names = json.loads(destination.read(mark))["files"]
        return {mark, *(mark.removesuffix(MARKER) + name for name in names)}
    except (ValueError, LookupError, TypeError, AttributeError):
        # It is the empty one of a dataset, or its store can't read.
        return {mark}


@contextmanager
def _returned_path(artifact_io: ArtifactIO, artifact: Reference, *, alone: bool) -> Iterator[str | None]:
    """In a copy that no step can alter meanwhile. With `alone`, a value that only has such paths in it is an error."""
    from barca_core.values.archives import with_placeholders

    artifact_io.is_for_step = True
    try:
        value = artifact_io.restore(artifact, "")
        copy, _ = artifact_io.copies.lent[artifact.digest]
        if isinstance(value, str | PurePath) and str(value).startswith(f"{copy}/"):
            if not os.path.exists(value):
                raise Unstorable(f"the step returned the path '{os.path.basename(value)}', and wrote nothing there.")
            yield os.fspath(value)
        elif alone and with_placeholders(value, {"": copy})[1]:
            raise Unstorable(f"the result is a {type_name(value)} with paths in it. Return the folder itself.")
        else:
            yield None
    finally:
        artifact_io.is_for_step = False
        artifact_io.copies.give_back()
