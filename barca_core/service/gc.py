"""`barca gc`: brings one environment's artifacts under the size limit, and clears what killed commands left."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from math import inf
from shutil import rmtree
from typing import Any

from barca_core.cache.eviction import EvictionPriority, EvictionRanking
from barca_core.graph.load import load_graph
from barca_core.metadata.eviction import MAX_SUPERSEDED, Lease, ResultRow
from barca_core.metadata.tags import TagIndex
from barca_core.model.results import Result
from barca_core.project.project import CHECKPOINTS
from barca_core.project.settings import Settings
from barca_core.scheduler.launcher import scratch_folder
from barca_core.service.session import Session
from barca_core.values import unpacked

# Only files that barca could have written are ever deleted: artifacts, and drafts of them.
_OURS = re.compile(r"[0-9a-f]{32}\.")
# A file's time can lag the clock by this much.
_CLOCK_SECONDS = 2
# After a run, superseded results go until this share of the limit is left, so that the next runs find room.
_LOW_MARK = 0.9


def collect(
    session: Session, *, dry_run: bool = False, served: Collection[str] | None = None, started: float = inf
) -> dict[str, Any]:
    """The command's JSON. At the end of a run, `served` names the nodes whose results it served since it `started`."""
    project, metadata = session.project, session.metadata()
    limit = project.size_limit()
    if not os.path.exists(metadata.database.path):
        return _report(dry_run, limit, {}, [], {})
    graph = load_graph(project, session.host.registry) if session.files else session.graph
    metadata.database.connect_however_full()
    with metadata.eviction.transaction() as transaction:
        metadata.latest_results.forget()
        leases, stored = metadata.eviction.leases(), metadata.eviction.rows()
        live = [lease for lease in leases if lease.live]
        ranking = EvictionRanking(metadata, graph, project.root, served or ())
        priority = _priorities(ranking, stored, live, project.settings)
        tags = TagIndex(metadata.database).all()
        tagged = [Result.of(each) for tag in tags for each in tag.results.values()]
        priority.update((result.path, EvictionPriority.KEPT) for result in tagged)
        files = dict(_files(project.state))
        sizes = {path: stat.st_size for path, stat in files.items()}
        unrecorded = {path: stat.st_ctime for path, stat in files.items() if path not in priority}
        evicted = _orphans(unrecorded, leases, everything=served is None)
        if copies := unpacked.lasting_copies(project.state):
            archives = metadata.results.stored_as(path for path in files if path.endswith(".tar")) + tagged
            in_use_since = min([started, *(lease.started for lease in live)])
            priority = _priorities_of_copies(copies, archives, priority, in_use_since) | priority
            sizes.update((copy.path, copy.size) for copy in copies)
            evicted += [copy.path for copy in copies if copy.path not in priority]
        if limit is not None:
            excess = sum(sizes[path] for path in priority if path in sizes) - limit
            spare = int(limit * (1 - _LOW_MARK)) if served is not None and excess > 0 else 0
            evicted += _lowest_first(priority, sizes, excess, spare)
        if not dry_run:
            # Files first: that makes room for the commit, and a record without its file is only computed again.
            _delete(project.state, evicted, metadata.is_live, folders=not live)
            left = files.keys() - evicted
            absent = [row for row in stored if row.path not in left]
            transaction.delete_results(row.id for row in absent if priority[row.path] < EvictionPriority.CURRENT)
            # One that the remote has may come back, and then counts again.
            known = (row for row in absent if EvictionPriority.CURRENT <= priority[row.path] < EvictionPriority.KEPT)
            transaction.clear_sizes([row.id for row in known if not row.shared])
            if served is None and not live:
                rmtree(f"{project.state}/{CHECKPOINTS}", ignore_errors=True)
            transaction.delete_leases([lease.run_id for lease in leases if not lease.live])
            gone = {node for node, paths in ranking.removed.items() if left.isdisjoint(paths)}
            transaction.delete_nodes(gone)
            if not live:
                kept = [latest for latest in metadata.latest_results.all().values() if latest.node not in gone]
                traces = {trace for latest in kept for trace in ranking.traces[latest.node]}
                transaction.delete_unreferenced(traces, {latest.definition for latest in kept}, tags)
    if not dry_run:
        metadata.history.trim()
        metadata.catch_up()
    return _report(dry_run, limit, sizes, evicted, ranking.current)


def _priorities(
    ranking: EvictionRanking, stored: Sequence[ResultRow], live: Sequence[Lease], settings: Settings
) -> dict[str, EvictionPriority]:
    """Oldest first, where a path is as new as its newest record."""
    needed = {definition for lease in live for definition in lease.definitions}
    newest = {row.path: row.id for row in stored}
    paths = sorted(newest.keys() | ranking.priority.keys(), key=lambda path: newest.get(path, 0))
    priority = {path: ranking.priority.get(path, EvictionPriority.SUPERSEDED) for path in paths}
    if settings.has_remote and not settings.remote_read_only:
        priority.update(
            (row.path, max(priority[row.path], EvictionPriority.UNSENT)) for row in stored if row.shared == ""
        )
    priority.update((row.path, EvictionPriority.KEPT) for row in stored if row.definition in needed)
    return priority


def _priorities_of_copies(
    copies: Sequence[unpacked.UnpackedCopy],
    archives: Sequence[Result],
    priority: dict[str, EvictionPriority],
    in_use_since: float,
) -> dict[str, EvictionPriority]:
    """A copy can be unpacked again, so it goes before any current result. One whose archive is gone is left out."""
    of_digest = {each.digest: priority[each.path] for each in sorted(archives, key=lambda each: priority[each.path])}
    found = {
        each.path: min(of_digest[each.digest], EvictionPriority.OUTDATED) for each in copies if each.digest in of_digest
    }
    return found | {each.path: EvictionPriority.KEPT for each in copies if each.last_used >= in_use_since}


def _lowest_first(priority: dict[str, EvictionPriority], sizes: dict[str, int], excess: int, spare: int) -> list[str]:
    paths = sorted((path for path in priority if path in sizes), key=priority.__getitem__)
    chosen = [path for path in paths if priority[path] == EvictionPriority.SUPERSEDED][:-MAX_SUPERSEDED]
    excess -= sum(sizes[path] for path in chosen)
    for path in paths[len(chosen) :]:
        to_free = excess + spare if priority[path] == EvictionPriority.SUPERSEDED else excess
        if priority[path] == EvictionPriority.KEPT or to_free <= 0:
            break
        chosen.append(path)
        excess -= sizes[path]
    return chosen


def _orphans(written: dict[str, float], leases: Sequence[Lease], *, everything: bool) -> list[str]:
    """Of the files that no record names, those that no live run can be about to record.

    Unasked, only those of killed runs go. Older ones may belong to a metadata.db that was moved away to be repaired.
    """
    start = 0 if everything else min((lease.started for lease in leases if not lease.live), default=inf)
    end = min((lease.started for lease in leases if lease.live), default=inf)
    return [path for path, at in written.items() if start - _CLOCK_SECONDS <= at < end - _CLOCK_SECONDS]


def _files(state: str) -> Iterator[tuple[str, os.stat_result]]:
    for folder in _entries(f"{state}/artifacts"):
        for entry in _entries(folder.path):
            with suppress(FileNotFoundError):
                if _OURS.match(entry.name) and entry.is_file():
                    yield f"artifacts/{folder.name}/{entry.name}", entry.stat()


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _delete(state: str, paths: Sequence[str], is_live: Callable[[str], bool], *, folders: bool) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            (unpacked.remove_copy if path.startswith(f"{unpacked.FOLDER}/") else os.unlink)(f"{state}/{path}")
    for entry in _entries(scratch_folder(state, "")):
        if entry.is_dir() and not is_live(entry.name):
            rmtree(entry.path, ignore_errors=True)
    for folder in set(map(os.path.dirname, paths)) - {unpacked.FOLDER} if folders else ():
        with suppress(OSError):
            os.rmdir(f"{state}/{folder}")


def _report(
    dry_run: bool, limit: int | None, sizes: dict[str, int], evicted: Sequence[str], current: dict[str, list[str]]
) -> dict[str, Any]:
    gone = set(evicted)
    size, freed = sum(sizes.values()), sum(sizes[path] for path in evicted)
    return {
        "dry_run": dry_run,
        "size_bytes": size,
        "limit_bytes": limit,
        "after_bytes": size - freed,
        "evicted_files": len(evicted),
        "evicted_bytes": freed,
        "evicted_nodes": sorted(node for node, paths in current.items() if not gone.isdisjoint(paths)),
    }
