"""`barca gc`: brings one environment's artifacts under the size limit, and clears what killed commands left."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from shutil import rmtree
from typing import Any

from barca_core.cache.eviction import Appraisal, EvictionPriority
from barca_core.graph.load import load_graph
from barca_core.metadata.eviction import Need, Stored
from barca_core.project.settings import Settings
from barca_core.scheduler.launcher import scratch_folder
from barca_core.service.session import Session
from barca_core.service.upkeep import MAX_SUPERSEDED, limit_of

# Only files that barca could have written are ever deleted: artifacts, and drafts of them.
_OURS = re.compile(r"[0-9a-f]{32}\.")
# A file's time can lag the clock by this much.
_CLOCK_SECONDS = 2
# After a run, superseded results go until this share of the limit is left, so that the next runs find room.
_LOW_MARK = 0.9


def collect(session: Session, *, dry_run: bool = False, served: Collection[str] | None = None) -> dict[str, Any]:
    """The command's JSON. At the end of a run, `served` names the nodes whose results it served."""
    project, metadata = session.project, session.metadata()
    limit = limit_of(project)
    if not os.path.exists(metadata.database.path):
        return _report(dry_run, limit, {}, [])
    graph = load_graph(project, session.host.registry) if session.files else session.graph
    metadata.database.connect_however_full()
    with metadata.eviction.alone() as removal:
        metadata.latest_results.forget()
        needs, stored = metadata.eviction.needs(), metadata.eviction.stored()
        live = [need for need in needs if need.live]
        appraisal = Appraisal(metadata.latest_results, graph, project.root, served or ())
        worth = _worth_by_path(appraisal, stored, live, project.settings)
        files = dict(_files(project.state))
        sizes = {path: size for path, (size, _) in files.items()}
        strays = [path for path in files if path not in worth]
        doomed = _debris({path: files[path][1] for path in strays}, needs, everything=served is None)
        if limit is not None:
            excess = sum(sizes[path] for path in worth if path in sizes) - limit
            spare = int(limit * (1 - _LOW_MARK)) if served is not None and excess > 0 else 0
            doomed += _least_worth(worth, sizes, excess, spare)
        if not dry_run:
            # Files first: that makes room for the commit, and a record without its file is only computed again.
            _delete(project.state, doomed, metadata.is_live, folders=not live)
            left = files.keys() - doomed
            absent = [row for row in stored if row.path not in left]
            removal.results(row.id for row in absent if worth[row.path] < EvictionPriority.CURRENT)
            # One that the remote has may come back, and then counts again.
            removal.files(
                [
                    row.id
                    for row in absent
                    if EvictionPriority.CURRENT <= worth[row.path] < EvictionPriority.KEPT and not row.shared
                ]
            )
            removal.dead_runs([need.run_id for need in needs if not need.live])
            gone = {node for node, paths in appraisal.removed.items() if left.isdisjoint(paths)}
            removal.nodes(gone)
            if not live:
                latest_results = [
                    latest for latest in metadata.latest_results.all().values() if latest.node not in gone
                ]
                traces = {trace for latest in latest_results for trace in appraisal.traces[latest.node]}
                removal.leftovers(traces, {latest.definition for latest in latest_results})
    if not dry_run:
        metadata.history.trim()
        metadata.catch_up()
    return _report(dry_run, limit, sizes, doomed)


def _worth_by_path(
    appraisal: Appraisal, stored: Sequence[Stored], live: Sequence[Need], settings: Settings
) -> dict[str, EvictionPriority]:
    """Oldest first, where a path is as new as its newest record."""
    needed = {definition for need in live for definition in need.definitions}
    newest = {row.path: row.id for row in stored}
    paths = sorted(newest.keys() | appraisal.worth.keys(), key=lambda path: newest.get(path, 0))
    worth = {path: appraisal.worth.get(path, EvictionPriority.SUPERSEDED) for path in paths}
    if settings.has_remote and not settings.remote_read_only:
        worth.update((row.path, max(worth[row.path], EvictionPriority.UNSENT)) for row in stored if row.shared == "")
    worth.update((row.path, EvictionPriority.KEPT) for row in stored if row.definition in needed)
    return worth


def _least_worth(worth: dict[str, EvictionPriority], sizes: dict[str, int], excess: int, spare: int) -> list[str]:
    paths = sorted((path for path in worth if path in sizes), key=worth.__getitem__)
    chosen = [path for path in paths if worth[path] == EvictionPriority.SUPERSEDED][:-MAX_SUPERSEDED]
    excess -= sum(sizes[path] for path in chosen)
    for path in paths[len(chosen) :]:
        if (
            worth[path] == EvictionPriority.KEPT
            or excess + (spare if worth[path] == EvictionPriority.SUPERSEDED else 0) <= 0
        ):
            break
        chosen.append(path)
        excess -= sizes[path]
    return chosen


def _debris(written: dict[str, float], needs: Sequence[Need], *, everything: bool) -> list[str]:
    """Of the files that no record names, those that no live run can be about to record.

    Unasked, only those of killed runs go. Older ones may belong to a ledger that was moved away to be repaired.
    """
    never = float("inf")
    start = 0 if everything else min((need.started for need in needs if not need.live), default=never)
    end = min((need.started for need in needs if need.live), default=never)
    return [path for path, at in written.items() if start - _CLOCK_SECONDS <= at < end - _CLOCK_SECONDS]


def _files(state: str) -> Iterator[tuple[str, tuple[int, float]]]:
    """By path, the size and when it was put there."""
    for folder in _entries(f"{state}/artifacts"):
        for entry in _entries(folder.path):
            with suppress(FileNotFoundError):
                if _OURS.match(entry.name) and entry.is_file():
                    yield f"artifacts/{folder.name}/{entry.name}", (entry.stat().st_size, entry.stat().st_ctime)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _delete(state: str, paths: Sequence[str], is_live: Callable[[str], bool], *, folders: bool) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(f"{state}/{path}")
    for entry in _entries(scratch_folder(state, "")):
        if entry.is_dir() and not is_live(entry.name):
            rmtree(entry.path, ignore_errors=True)
    for folder in set(map(os.path.dirname, paths)) if folders else ():
        with suppress(OSError):
            os.rmdir(f"{state}/{folder}")


def _report(dry_run: bool, limit: int | None, sizes: dict[str, int], doomed: Sequence[str]) -> dict[str, Any]:
    size, evicted = sum(sizes.values()), sum(sizes[path] for path in doomed)
    return {
        "dry_run": dry_run,
        "size_bytes": size,
        "limit_bytes": limit,
        "after_bytes": size - evicted,
        "evicted_files": len(doomed),
        "evicted_bytes": evicted,
    }
