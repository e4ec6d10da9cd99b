"""Stores what a step returned, under the hash of what it turned out to read."""

import errno
import re
import sys
from collections.abc import Container, Mapping
from typing import Any

from barca_core.cache import hashes
from barca_core.model.digests import digest_of
from barca_core.model.messages import Setup, Step
from barca_core.model.nodes import Node
from barca_core.model.results import Result, Trace
from barca_core.model.serializing import FormatTrait
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.unmocked import time
from barca_core.values.artifact_io import StagedArtifact
from barca_core.values.errors import Unstorable
from barca_core.values.formats import has_trait
from barca_core.values.libraries import DataLibraries
from barca_core.worker.context import WorkerContext
from barca_core.worker.faults import disk_fault

_UNSAFE = re.compile(r"[^\w.-]")
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG, errno.EIO)


class SerializedValue(NamedTuple):
    """A value that is serialized but has no name yet."""

    staged: StagedArtifact
    # What consumers of a sensor or a cutoff asset compare.
    content: str
    names_code: bool
    # What a sensor said: changed, not changed, or None for a plain value.
    signal: bool | None


def without_paths(context: WorkerContext, value: Any) -> tuple[Any, dict[str, str]]:
    """The value as it is stored, and the folders to store with it: `output_dir()`, and any input's that it names."""
    if not (folders := context.running.folders):
        return value, folders
    from barca_core.values import archives

    value, used = archives.with_placeholders(value, folders)
    own = folders.get(archives.OWN_FOLDER)
    if own and not context.artifact_io.libraries.is_lazy(value) and archives.mentions(value, own.split("/")[-2]):
        raise Unstorable(
            "the result has a path into output_dir() inside an object or a table, where it would lead nowhere. "
            "Return such paths alone, or in lists, tuples and dicts, and give others relative to the folder"
        )
    return value, {name: path for name, path in folders.items() if name in used or path == own}


def draft(context: WorkerContext, node: Node, value: Any, folders: Mapping[str, str]) -> SerializedValue:
    registry, libraries, traits = context.artifact_io.registry, context.artifact_io.libraries, node.traits
    signal = None
    if traits.observes:
        signal, value = _observation(value, libraries)
    try:
        staged = context.artifact_io.stage(value, node.serializer)
        if may_hold_root := traits.cached and context.tracker.root.may_be_known:
            from barca_core.worker.root_path import holds_root

            if context.tracker.quietly(holds_root, context.artifact_io, context.setup.root, value, staged):
                context.tracker.root.depend()
        if folders:
            staged = _with_files(context, staged, folders, may_hold_root)
    except OSError as error:
        ours = error.errno in _DISK_ERRORS or str(error.filename).startswith(context.setup.state)
        raise disk_fault(error, context.setup.state) if ours else error from None
    content = ""
    if traits.observes or node.cutoff:
        from barca_core.values.fingerprint import fingerprint

        # JSON's text says all that a consumer can see, the order of dicts included.
        by_text = folders or (node.cutoff and has_trait(registry, staged.format, FormatTrait.JSON_TEXT))
        content = staged.digest if by_text or libraries.is_lazy(value) else fingerprint(value, libraries, node.cutoff)
    may_name_code = bool(node.classes) and not has_trait(registry, staged.format, FormatTrait.DATA_ONLY)
    names_code = may_name_code and is_of_the_project(value, context.modules, bool(content))
    return SerializedValue(staged, content, names_code, signal)


def _with_files(
    context: WorkerContext, value: StagedArtifact, folders: Mapping[str, str], may_hold_root: bool
) -> StagedArtifact:
    from barca_core.values.archive_writer import stage_archive
    from barca_core.worker.root_path import RootSearch

    search = RootSearch(context.setup.root)
    readers = [search.read] if may_hold_root else []
    staged = stage_archive(context.artifact_io, value, folders, readers, context.tracker.read_whole)
    if search.found:
        context.tracker.root.depend()
    return staged


def result_of(setup: Setup, node: Node, folder: str, step: Step, made: SerializedValue, trace: Trace) -> Result:
    staged, content, names_code, signal = made
    traits, cache_key, refresh_id = node.traits, step.cache_key, step.refresh_id
    if traits.acts or signal or (trace and hashes.is_external(trace)):
        refresh_id = setup.nonce
    trace_id, run_hash, written = hashes.of_trace(cache_key, trace) if trace else ("", cache_key, "")
    if not traits.cached:
        run_hash = digest_of(cache_key, staged.digest)
    identity = content if node.cutoff else f"{content or run_hash + staged.digest}{refresh_id}"
    # What a key has read of its period may be as old as the command.
    started, as_of = setup.clock
    return Result(
        f"{folder}/{run_hash}.{staged.extension}",
        staged.format,
        staged.digest,
        staged.size,
        cache_key,
        run_hash,
        hashes.data_version(identity, written),
        refresh_id,
        trace_id,
        staged.shape,
        names_code,
        started if node.dimensions and node.time_dimension else time.time(),
        as_of,
    )


def folder_of(node: Node) -> str:
    """Only for people to find their way: the file names alone tell results apart."""
    name = node.id.replace(":", "--").replace("/", "--")
    safe = _UNSAFE.sub("_", name).encode()[-200:].decode(errors="ignore")
    return f"artifacts/{safe.lstrip('.') or '_'}"


def _observation(value: Any, libraries: DataLibraries) -> tuple[bool | None, Any]:
    if _is_bool(value, libraries):
        return bool(value), None
    if type(value) is tuple and len(value) == 2 and _is_bool(value[0], libraries):
        return bool(value[0]), value[1]
    return None, value


def _is_bool(value: Any, libraries: DataLibraries) -> bool:
    """A comparison of arrays' elements gives their library's own bool."""
    return type(value) is bool or libraries.values_of(value).is_bool(value)


def is_of_the_project(value: Any, modules: Container[str], or_a_package: bool = False) -> bool:
    """Whether a pickle of the value names a class or a function of these modules. True if that can't be told."""
    import os
    import pickle

    class ProjectCodeFound(Exception):
        """Raised to stop pickling at the first object that comes from the project."""

    class OriginChecker(pickle.Pickler):
        """A pickler that only looks at where each object comes from."""

        def reducer_override(self, item: Any) -> Any:
            if isinstance(module := getattr(item, "__module__", None), str) and (
                module in modules or (or_a_package and module.partition(".")[0] not in sys.stdlib_module_names)
            ):
                raise ProjectCodeFound
            return NotImplemented

    with open(os.devnull, "wb") as nowhere:
        try:
            OriginChecker(nowhere, 5, buffer_callback=lambda _: False).dump(value)
        except Exception:
            # One was found, or the value is in a format that holds more than pickle does.
            return True
    return False
