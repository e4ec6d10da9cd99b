"""What `barca watch` asks between runs: whether there is anything to do, and which files could change that."""

import os
from collections.abc import Iterator, Sequence

from barca_core.model.nodes import Node
from barca_core.model.results import AccessKind
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.files import locate
from barca_core.plugin.globs import split
from barca_core.project.discovery import is_searched
from barca_core.scheduler.forecast import forecast_run
from barca_core.service.requests import Request, resolve
from barca_core.service.session import Session


class WatchedPaths(NamedTuple):
    """The absolute paths at which a change could make a result stale."""

    # Where a change can matter.
    folders: set[str]
    # The files that steps read or wrote, and the folders that they listed.
    files: set[str]
    listed: set[str]
    # Those of the files that were only read.
    read: set[str]
    # A new file with one of these may hold nodes.
    suffixes: tuple[str, ...] = (".py",)

    def read_changed_since(self, moment: float) -> bool:
        return any(os.path.exists(path) and os.path.getctime(path) > moment for path in self.read)


def meaning_of(nodes: Sequence[Node]) -> list[Node]:
    """The nodes, without where in their files they stand."""
    return [
        node._replace(line=0, end_line=0, holders=(), sinks=tuple(sink._replace(line=0) for sink in node.sinks))
        for node in nodes
    ]


def has_stale(session: Session, request: Request) -> bool:
    """Sensors are taken to report what they last did."""
    run_context = session.run_context(resolve(request, session))
    outlooks = forecast_run(run_context.plan, (), None).values()
    return any(outlook.node.traits.cached and outlook.action in ("run", "partial") for outlook in outlooks)


def interests(session: Session, nodes: Sequence[Node], sources: Sequence[str]) -> WatchedPaths:
    root, metadata = session.project.root, session.metadata()
    latest_results = metadata.latest_results.all()
    traces = {trace for node in nodes if node.id in latest_results for trace in latest_results[node.id].traces}
    metadata.reads.prefetch(traces)
    files, listed = {*sources, f"{root}/barca.toml", f"{root}/.env"}, set[str]()
    if params_file := session.project.settings.params_file:
        files.add(os.path.normpath(os.path.join(root, params_file)))
    accesses = {access[:2] for trace in traces for access in metadata.reads.trace(trace)}
    for kind, name in accesses:
        if kind in AccessKind.PATTERNS:
            start, parts = split(name)
            files.add(locate(root, start))
            listed.update(_folders(locate(root, start), None if "**" in parts else len(parts) - 1))
        elif kind in AccessKind.PATHS:
            files.update(
                locate(root, name) + suffix for suffix in ("", *("-wal", ".wal") * (kind in AccessKind.DATABASES))
            )
    files.update([os.path.realpath(file) for file in files if os.path.islink(file)])
    around = {_nearest_folder(folder) for folder in set(map(os.path.dirname, files))}
    read = {locate(root, name) for kind, name in accesses if kind == AccessKind.FILE}
    return WatchedPaths(
        {*_folders(root, None, searched=True), *listed, *around}, files, listed, read, session.graph.suffixes
    )


def _folders(top: str, depth: int | None, *, searched: bool = False) -> Iterator[str]:
    for folder, inside, files in os.walk(top):
        if searched and "pyvenv.cfg" in files and folder != top:
            inside.clear()
            continue
        yield folder
        deep_enough = depth is not None and folder[len(top) :].count("/") >= depth
        kept = filter(is_searched, inside) if searched else set(inside) - {".barca", ".git", "__pycache__"}
        inside[:] = () if deep_enough else list(kept)


def _nearest_folder(path: str) -> str:
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path
