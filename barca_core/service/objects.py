"""Loads results as real values in the calling program."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, cast

from barca_core.host.registry import Registry
from barca_core.model.nodes import Reader
from barca_core.model.results import Result
from barca_core.model.serializing import FormatTrait
from barca_core.scheduler.run_context import LostResults, RunContext
from barca_core.values.artifact_io import ArtifactIO
from barca_core.values.errors import LossKind, Lost
from barca_core.values.formats import has_trait
from barca_core.values.libraries import is_claimed

# The project modules that only unpickling brought into this process, with the root and source that they came from.
_imported: dict[str, tuple[str, bytes]] = {}


def artifact_io_of(run_context: RunContext) -> ArtifactIO:
    registry, state = run_context.resources.registry, run_context.resources.project.state
    return ArtifactIO(registry, registry.artifact_store(state), state, state)


def reader_for(registry: Registry, annotation: object) -> Reader:
    """That of a type of table, or "" for any other annotation."""
    providers = registry.providers("table") if isinstance(annotation, type) else ()
    return next(
        (each.name for each in providers if any(is_claimed(cast(type, annotation), c) for c in each.claims)), ""
    )


def show_objects(run_context: RunContext, results: Sequence[bytes], reader: Reader = "") -> list[Any]:
    run_context.plan.artifacts.fetch(results)
    artifact_io = artifact_io_of(run_context)
    artifacts = list(map(Result.of, results))
    formats = {artifact.format for artifact in artifacts}
    data_only = all(has_trait(artifact_io.registry, format, FormatTrait.DATA_ONLY) for format in formats)
    try:
        with nullcontext() if data_only else project_imports(run_context):
            return artifact_io.load_many(artifacts, reader)
    except Lost as lost:
        unusable = [results[place] for place in lost.indexes]
        raise LostResults(lost.reason, unusable, absent=lost.kind is not LossKind.UNLOADABLE) from None


@contextmanager
def project_imports(run_context: RunContext) -> Iterator[None]:
    """A pickle may name the project's classes, which the caller need not have on its path."""
    from barca_core.worker.imports import ProjectFinder

    root = run_context.resources.project.root
    modules = {module.name: module for module in run_context.resources.graph.modules(run_context.cone)}
    if any(name in modules and origin != (root, modules[name].source) for name, origin in _imported.items()):
        while _imported:
            sys.modules.pop(_imported.popitem()[0], None)
    absent = modules.keys() - sys.modules.keys()
    finder = ProjectFinder(root, modules)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _imported.update((name, (root, modules[name].source)) for name in absent & sys.modules.keys())
