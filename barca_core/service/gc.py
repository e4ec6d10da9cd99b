"""`barca gc`: brings one environment's artifacts under the size limit, and clears what killed commands left."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from shutil import rmtree
from typing import Any

from barca_core.cache.worth import Appraisal, Worth
from barca_core.engine.staffing import scratch_folder
from barca_core.graph.load import load_graph
from barca_core.ledger.eviction import Need, Stored
from barca_core.project.settings import Settings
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
    project, ledger = session.project, session.ledger()
    limit = limit_of(project)
    if not os.path.exists(ledger.database.path):
        return _report(dry_run, limit, {}, [])
    graph = load_graph(project, session.host.registry) if session.files else session.graph
    ledger.database.connect_however_full()
    with ledger.eviction.alone() as removal:
        ledger.heads.forget()
        needs, stored = ledger.eviction.needs(), ledger.eviction.stored()
        live = [need for need in needs if need.live]
        appraisal = Appraisal(ledger.heads, graph, project.root, served or ())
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
            _delete(project.state, doomed, ledger.is_live, folders=not live)
            left = files.keys() - doomed
            absent = [row for row in stored if row.path not in left]
            removal.results(row.id for row in absent if worth[row.path] < Worth.CURRENT)
            # One that the remote has may come back, and then counts again.
            removal.files(
                [row.id for row in absent if Worth.CURRENT <= worth[row.path] < Worth.KEPT and not row.shared]
            )
            removal.dead_runs([need.run_id for need in needs if not need.live])
            gone = {node for node, paths in appraisal.removed.items() if left.isdisjoint(paths)}
            removal.nodes(gone)
            if not live:
                heads = [head for head in ledger.heads.all().values() if head.node not in gone]
                traces = {trace for head in heads for trace in appraisal.traces[head.node]}
                removal.leftovers(traces, {head.definition for head in heads})
    if not dry_run:
        ledger.history.trim()
        ledger.catch_up()
    return _report(dry_run, limit, sizes, doomed)


def _worth_by_path(
    appraisal: Appraisal, stored: Sequence[Stored], live: Sequence[Need], settings: Settings
) -> dict[str, Worth]:
    """Oldest first, where a path is as new as its newest record."""
    needed = {definition for need in live for definition in need.definitions}
    newest = {row.path: row.id for row in stored}
    paths = sorted(newest.keys() | appraisal.worth.keys(), key=lambda path: newest.get(path, 0))
    worth = {path: appraisal.worth.get(path, Worth.SUPERSEDED) for path in paths}
    if settings.has_remote and not settings.remote_read_only:
        worth.update((row.path, max(worth[row.path], Worth.UNSENT)) for row in stored if row.shared == "")
    worth.update((row.path, Worth.KEPT) for row in stored if row.definition in needed)
    return worth


def _least_worth(worth: dict[str, Worth], sizes: dict[str, int], excess: int, spare: int) -> list[str]:
    paths = sorted((path for path in worth if path in sizes), key=worth.__getitem__)
    chosen = [path for path in paths if worth[path] == Worth.SUPERSEDED][:-MAX_SUPERSEDED]
    excess -= sum(sizes[path] for path in chosen)
    for path in paths[len(chosen) :]:
        if worth[path] == Worth.KEPT or excess + (spare if worth[path] == Worth.SUPERSEDED else 0) <= 0:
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
