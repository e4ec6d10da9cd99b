"""Tells whether a sink still holds what was exported, without reading it."""

from collections.abc import Container, Sequence

from barca_core.host.registry import Registry
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Sink
from barca_core.plugin.sinks import StorageOptions
from barca_core.sinks.destinations import locate
from barca_core.sinks.paths import MARKER, KeyTexts, file_name, folder_name, is_mark, is_part, key_folder


def sink_states(
    registry: Registry,
    sink: Sink,
    root: str,
    storage_options: StorageOptions,
    dimensions: Sequence[str],
    keys: Sequence[KeyTexts],
    shared: Container[str] = (),
) -> list[str]:
    """For each key, a text that changes when its exported files are altered, added to or removed.

    The other arguments are as for `sinks.export`. The text is "" if the export is missing or can't be reached:
    never take that for up to date. A call costs a stat per file, or one listing of a URL.
    """
    try:
        destination, name = locate(registry, sink.path, root, storage_options)
        if name:
            return destination.states([file_name(name, dimensions, key, shared) for key in keys])
        folders = [folder_name(dimensions, key) for key in keys]
        files = destination.files(folders[0] if len(keys) == 1 else "")
        if MARKER not in files and not destination.states([MARKER])[0]:
            return [""] * len(keys)
    except Exception:
        # Each driver has errors of its own. Exporting again meets the same one, and reports it.
        return [""] * len(keys)
    by_folder: dict[str, list[str]] = {}
    for path, state in sorted(files.items()):
        by_folder.setdefault(key_folder(path, len(dimensions)), []).extend((path, state))
    return [digest_of(*by_folder.get(folder, ())) for folder in folders]


def key_folders(registry: Registry, sink: Sink, root: str, storage_options: StorageOptions, depth: int) -> set[str]:
    """The folder of each key that a dataset holds. One that can't be listed seems to hold none."""
    try:
        files = locate(registry, sink.path, root, storage_options).folder.files("")
    except Exception:
        return set()
    return {key_folder(name, depth) for name in files if is_part(name) or (is_mark(name) and name != MARKER)}
