"""Sends the pending results while a run goes on. A record leaves only after its artifact has arrived."""

import os
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from barca_core.cache.artifacts import read_intact
from barca_core.cache.hashes import changed_in_place
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.sharing import Pending, Sharing
from barca_core.model.results import Result, Trace
from barca_core.remote.blobs import CARRIED_BYTES
from barca_core.remote.lanes import Task
from barca_core.remote.link import Link
from barca_core.remote.packs import moment
from barca_core.remote.records import MOST_TAGS, Record, shard_of, tag_of

# Records wait this long for others, since every pack lengthens every later listing.
_GATHER_SECONDS = 10
# More keys of one node than this share one tag.
_FEW_KEYS = 4
_PACK_BYTES = 2_000_000
# After this many uploads, small artifacts are carried inside their records.
_FEW_UPLOADS = 32


class _Parcel(NamedTuple):
    row: Pending
    result: Result
    trace: Trace
    carried: bool


class Uploads:
    def __init__(self, state: str, metadata: Metadata, sharing: Sharing, link: Link) -> None:
        self.sent = 0
        # The digests of artifacts that are known to be on the remote.
        self.there: set[str] = set()
        self._state = state
        self._metadata = metadata
        self._sharing = sharing
        self._link = link
        self._writer = os.urandom(4).hex()
        self._gone: set[bytes] = set()
        self._taken: set[int] = set()
        self._artifacts: dict[str, Task] = {}
        self._waiting: list[_Parcel] = []
        self._packs: list[tuple[Task, list[_Parcel]]] = []
        self._gathering_since = time.monotonic()

    def advance(self) -> None:
        """Start what can be started, without waiting."""
        if self._is_reachable(wait=False):
            self._take()
            if time.monotonic() - self._gathering_since > _GATHER_SECONDS:
                self._send_records()
            self._settle()

    def finish(self) -> None:
        link = self._link
        try:
            while self._is_reachable(wait=True) and (self._take() or self._taken):
                link.wait(self._artifacts.values(), link.writes)
                self._send_records()
                link.wait([task for task, _ in self._packs], link.writes)
                self._settle()
        finally:
            self._settle()

    def send_artifacts(self, results: list[Result]) -> bool:
        """Whether all of these are now on the remote."""
        if not self._is_reachable(wait=True):
            return False
        self._link.wait([task for result in results if (task := self._upload(result))], self._link.writes)
        return all(self._has_arrived(result) for result in results)

    def _is_reachable(self, *, wait: bool) -> bool:
        """An upload may take minutes, so a remote that hangs is found out with a request that may not."""
        return self._link.probe(wait=wait) and self._link.works(self._link.writes)

    def _take(self) -> bool:
        rows = self._sharing.pending(self._sharing.pending_ids() - self._taken)
        results = [Result.of(row.packed) for row in rows]
        reads = self._metadata.reads
        reads.prefetch(result.trace for result in results)
        for row, result in zip(rows, results, strict=True):
            trace = reads.trace(result.trace)
            if changed_in_place(trace) or not reads.known(result.trace):
                self._sharing.settle(row, sent=False)
            else:
                self._taken.add(row.id)
                carried = result.size <= CARRIED_BYTES and len(self._artifacts) >= _FEW_UPLOADS
                if not carried:
                    self._upload(result)
                self._waiting.append(_Parcel(row, result, trace, carried))
        return bool(rows)

    def _upload(self, result: Result) -> Task | None:
        if result.digest in self.there:
            return None
        if result.digest not in self._artifacts:
            self._artifacts[result.digest] = self._link.upload(self._state, result)
        return self._artifacts[result.digest]

    def _has_arrived(self, result: Result) -> bool | None:
        """None while that is open, and False if there was nothing to send."""
        task = self._artifacts.get(result.digest)
        return task.value if task and result.digest not in self.there else True

    def _send_records(self) -> None:
        self._gathering_since = time.monotonic()
        waiting, self._waiting = self._waiting, []
        groups: dict[str, dict[tuple[str, str], list[_Parcel]]] = {}
        for parcel in waiting:
            row, arrived = parcel.row, parcel.carried or self._has_arrived(parcel.result)
            if arrived:
                groups.setdefault(shard_of(row.definition), {}).setdefault(row[1:3], []).append(parcel)
            elif arrived is None:
                self._waiting.append(parcel)
            else:
                self._done(parcel, sent=False)
        for shard, of_shard in groups.items():
            for tags, parcels in _packed_together(of_shard):
                name = f"{shard}/{moment(time.time())}-{self._writer}-{''.join(tags)}"
                self._packs.append((self._link.write(name, partial(self._records, parcels)), parcels))

    def _records(self, parcels: list[_Parcel]) -> list[Record]:
        """Runs in a thread. It leaves out those whose small artifacts are gone."""
        records = []
        for row, result, trace, carried in parcels:
            data = read_intact(self._state, result) if carried else None
            if data is not None or not carried:
                records.append(Record(result.cache_key, row.created, row.packed, trace, data))
            else:
                self._gone.add(row.packed)
        return records

    def _settle(self) -> None:
        packs, self._packs = self._packs, []
        for task, parcels in packs:
            if task.value:
                for parcel in parcels:
                    self._done(parcel, sent=parcel.row.packed not in self._gone)
            else:
                self._packs.append((task, parcels))
        self._metadata.database.flush()

    def _done(self, parcel: _Parcel, *, sent: bool) -> None:
        self._sharing.settle(parcel.row, sent=sent)
        self._taken.discard(parcel.row.id)
        self.sent += sent


def _packed_together(groups: dict[tuple[str, str], list[_Parcel]]) -> Iterator[tuple[list[str], list[_Parcel]]]:
    """The tags and the contents of each pack, given one shard's parcels by definition and scope."""
    tags: dict[str, None] = {}
    parcels: list[_Parcel] = []
    size = 0
    for (definition, scope), group in groups.items():
        for parcel in group:
            tag = tag_of(definition, scope if len(group) > _FEW_KEYS else parcel.result.cache_key)
            if size > _PACK_BYTES or (len(tags) == MOST_TAGS and tag not in tags):
                yield list(tags), parcels
                tags, parcels, size = {}, [], 0
            tags[tag] = None
            parcels.append(parcel)
            size += len(parcel.row.packed) + parcel.result.size * parcel.carried + 80 * len(parcel.trace)
    yield list(tags), parcels
