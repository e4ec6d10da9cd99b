"""Loads results as real values in the calling program."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from barca_core.engine.office import LostResults, Office
from barca_core.model.packing import unpack
from barca_core.values.errors import Lost
from barca_core.values.shelf import Shelf

# The project modules that only unpickling brought into this process, with the root and source that they came from.
_imported: dict[str, tuple[str, bytes]] = {}


def shelf_of(office: Office) -> Shelf:
    registry, state = office.context.registry, office.context.project.state
    return Shelf(registry, registry.store("local", state), state, state)


def show_objects(office: Office, results: Sequence[bytes]) -> list[Any]:
    office.plan.artifacts.fetch(results)
    shelf = shelf_of(office)
    artifacts = list(map(unpack, results))
    try:
        with _project_imports(office) if any(artifact[1] == "pickle" for artifact in artifacts) else nullcontext():
            return shelf.load_many(artifacts, "")
    except Lost as lost:
        raise LostResults(lost.reason, [results[place] for place in lost.indexes]) from None


@contextmanager
def _project_imports(office: Office) -> Iterator[None]:
    """A pickle may name the project's classes, which the caller need not have on its path."""
    from barca_core.worker.imports import ProjectFinder

    root = office.context.project.root
    modules = {module.name: module for module in office.context.graph.modules(office.cone)}
    if any(name in modules and origin != (root, modules[name].source) for name, origin in _imported.items()):
        while _imported:
            sys.modules.pop(_imported.popitem()[0], None)
    absent = modules.keys() - sys.modules.keys()
    finder = ProjectFinder(root, modules, nullcontext)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _imported.update((name, (root, modules[name].source)) for name in absent & sys.modules.keys())
