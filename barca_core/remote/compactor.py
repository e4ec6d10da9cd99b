"""Merges small packs of records into large ones, so that a miss costs about the same however long the history is.

A merged pack is an ordinary one, which any version reads. It is written before its sources are deleted, so a command
that is killed in between, or two that merge at once, only leave duplicates for a later merge to drop.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from barca_core.model.digests import digest_of
from barca_core.model.packing import pack
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.record_index import RecordIndex
from barca_core.remote.records import FULL_TAG, MOST_TAGS, dated_records, merged_content, tags_in
from barca_core.remote.thread_pool import ThreadPool

# Of the packs that one look-up has read, this many stay as they are, since other commands are about to read them too.
_NEWEST_KEPT = 2
# Below this many packs, a shard's listing is one request to an object store.
_MOST_LISTED = 900
_FEWEST_FOR_LISTING = 3
_MOST_SOURCES = 256
_FULL_BYTES = 2_000_000
_THREADS = 8


class Compactor:
    """Merges a remote's small packs of records, so that a miss takes few requests.

    A command makes at most one merge in each shard that it has listed. Whatever fails is left for another.
    """

    def __init__(self, connection: RemoteConnection, index: RecordIndex) -> None:
        self._connection = connection
        self._index = index
        # Not one of the connection's, since credentials that may not delete are no fault to report.
        self._pool = ThreadPool(_THREADS)

    def compact(self) -> None:
        groups = [group for shard, names in self._index.packs.items() if (group := self._sources(shard, names))]
        if not groups:
            return
        connection, submit = self._connection, partial(self._pool.submit, limit=self._connection.limit)
        # Or every command of a machine that can't delete would add another copy.
        connection.wait([submit(partial(connection.blobs.delete, "probe/delete"))])
        if self._pool.error:
            return
        merges = []
        for group in groups:
            contents = self._index.own_contents(group)
            if len(contents) > 1:
                name, content, sources = _merged(contents)
                merges.append((submit(partial(self._write, name, content)), sources))
        connection.wait(written for written, _ in merges)
        replaced = [name for written, sources in merges if written.value for name in sources]
        connection.wait([submit(partial(connection.blobs.delete, name)) for name in replaced])

    def _sources(self, shard: str, names: Sequence[str]) -> list[str]:
        """The packs to merge: those that one look-up had to read, or else the smallest of a long listing."""
        for needed in sorted(map(_with_room, self._index.read_together(shard)), key=len, reverse=True):
            own = list(filter(self._index.is_own, needed))
            if len(group := _fitting(own[:-_NEWEST_KEPT])) > 1:
                return group
        if len(names) > _MOST_LISTED and len(group := _fitting(_with_room(names))) >= _FEWEST_FOR_LISTING:
            return group
        return []

    def _write(self, name: str, content: object) -> bool:
        self._connection.blobs.write(name, self._connection.signer.sign(name, content))
        return True


def _with_room(names: Iterable[str]) -> list[str]:
    """Oldest first."""
    return sorted(name for name in names if FULL_TAG not in tags_in(name))


def _fitting(names: Sequence[str]) -> list[str]:
    """Some whose tags fit in one name, with a place to spare. Those with the fewest go first, and then the oldest."""
    chosen: list[str] = []
    tags: set[str] = set()
    for name in sorted(names, key=len):
        if len(together := tags.union(tags_in(name))) < MOST_TAGS and len(chosen) < _MOST_SOURCES:
            chosen.append(name)
            tags = together
    return chosen


def _merged(contents: dict[str, tuple[Any, ...]]) -> tuple[str, list[Any], list[str]]:
    """The name and content of a pack that holds as many of these as it can, and the names of those."""
    uploaded: dict[bytes, tuple[str, Any]] = {}
    sources, size = [], 0
    for name in sorted(contents):
        for time, record in dated_records(name, contents[name]):
            packed = pack(record)
            if packed in uploaded:
                time = max(time, uploaded[packed][0])
            else:
                size += len(packed)
            uploaded[packed] = time, record
        sources.append(name)
        if size > _FULL_BYTES:
            break
    tags = {tag for name in sources for tag in tags_in(name)} | ({FULL_TAG} if size > _FULL_BYTES else set())
    # It has the time of its newest source, so that a gc of any version keeps it for as long as that.
    start = sources[-1].rsplit("-", 2)[0]
    return f"{start}-{digest_of(*sources)[:8]}-{''.join(sorted(tags))}", merged_content(uploaded.values()), sources
