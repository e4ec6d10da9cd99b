"""Keeps the cache and the history within their limits at the end of a run, at next to no cost while they are."""

from collections.abc import Collection
from zlib import crc32

from barca_core.cache.reasons import listed
from barca_core.metadata.eviction import MAX_SUPERSEDED
from barca_core.model.errors import BarcaError
from barca_core.scheduler.recorder import RunRecorder
from barca_core.service.session import Session

# On average, history is trimmed once in this many runs, and once for this many bytes of their records.
_TRIM_RUNS = 1000
_TRIM_BYTES = 4_000_000


def keep_within_limits(session: Session, recorder: RunRecorder, served: Collection[str]) -> None:
    """The run has ended and its results are safe, so a fault here is only a warning."""
    metadata, run = session.metadata(), recorder.run
    try:
        due = crc32(run.run_id.encode()) % _TRIM_RUNS * _TRIM_BYTES <= run.bytes * _TRIM_RUNS
        if recorder.executed and _needs_collecting(session, count=due):
            from barca_core.service.gc import collect

            if nodes := collect(session, served=served, started=run.started)["evicted_nodes"]:
                message = (
                    f"the cache is at its size limit, so current results of {listed(nodes)} were evicted. They are "
                    "fetched or computed again when needed. `[cache] max_size` sets the limit"
                )
                recorder.warn("evicted", nodes[0] if len(nodes) == 1 else None, message, nodes=nodes)
        elif due:
            metadata.history.trim()
            metadata.database.flush()
    except (BarcaError, OSError) as error:
        recorder.warn("gc_failed", None, f"the cache could not be brought within its limits: {error}")


def _needs_collecting(session: Session, *, count: bool) -> bool:
    metadata, limit = session.metadata(), session.project.size_limit()
    if limit is not None and _is_over(limit, metadata.results.total_bytes(), session.project.state):
        return True
    if limit is not None and count:
        current = sum(latest.rows for latest in metadata.latest_results.all().values())
        if metadata.eviction.count() > current + MAX_SUPERSEDED:
            return True
    return not all(lease.live for lease in metadata.eviction.leases())


def _is_over(limit: int, artifact_bytes: int, state: str) -> bool:
    """Unpacked copies take about as much room as their archives, so they matter only from half the limit."""
    if artifact_bytes <= limit < 2 * artifact_bytes:
        from barca_core.values.unpacked import lasting_copies

        return artifact_bytes + sum(copy.size for copy in lasting_copies(state)) > limit
    return artifact_bytes > limit
