"""Sends the pending results while a run goes on. A record leaves only after its artifact has arrived."""

import os
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from barca_core.cache.artifacts import read_intact
from barca_core.cache.hashes import changed_in_place
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.uploads import PendingResult, UploadState
from barca_core.model.results import Result, Trace
from barca_core.remote.blobs import INLINE_BYTES, Transfer
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.packs import time_prefix
from barca_core.remote.records import MOST_TAGS, RemoteRecord, shard_of, tag_of
from barca_core.remote.thread_pool import Future

# Records wait this long for others, since every pack lengthens every later listing.
_GATHER_SECONDS = 10
# More keys of one node than this share one tag.
_FEW_KEYS = 4
_PACK_BYTES = 2_000_000
# After this many uploads, small artifacts travel inside their records.
_FEW_UPLOADS = 32


class _Upload(NamedTuple):
    """A pending result on its way to the remote."""

    row: PendingResult
    result: Result
    trace: Trace
    # Whether the artifact travels inside the record.
    inline: bool


class Uploader:
    """Sends pending results: first each artifact, and then the records, gathered into packs."""

    def __init__(self, state: str, metadata: Metadata, upload_state: UploadState, connection: RemoteConnection) -> None:
        self.sent = 0
        # The digests of artifacts that are known to be on the remote.
        self.on_remote: set[str] = set()
        self._state = state
        self._metadata = metadata
        self._upload_state = upload_state
        self._connection = connection
        self._writer = os.urandom(4).hex()
        self._gone: set[bytes] = set()
        self._taken: set[int] = set()
        self._artifacts: dict[str, Future] = {}
        self._waiting: list[_Upload] = []
        self._packs: list[tuple[Future, list[_Upload]]] = []
        self._gathering_since = time.monotonic()

    def advance(self) -> None:
        """Start what can be started, without waiting."""
        if self._is_reachable(wait=False):
            self._take()
            if time.monotonic() - self._gathering_since > _GATHER_SECONDS:
                self._send_records()
            self._settle()

    def finish(self) -> None:
        connection = self._connection
        try:
            while self._is_reachable(wait=True):
                self._take()
                if not self._taken:
                    break
                connection.wait(self._artifacts.values(), connection.writes)
                self._send_records()
                connection.wait([future for future, _ in self._packs], connection.writes)
                self._settle()
        finally:
            self._settle()

    def send_artifacts(self, results: list[Result]) -> Transfer:
        """DONE if all of these are now on the remote."""
        if not self._is_reachable(wait=True):
            return Transfer.FAILED
        futures = list(filter(None, map(self._send_artifact, results)))
        self._connection.wait(futures, self._connection.writes)
        return Transfer.DONE if all(future.value is Transfer.DONE for future in futures) else Transfer.FAILED

    def _is_reachable(self, *, wait: bool) -> bool:
        """An upload may take minutes, so a remote that hangs is found out with a request that may not."""
        connection = self._connection
        probe = connection.probe()
        connection.wait([probe] if wait else [], connection.reads)
        connection.check(connection.writes)
        return probe.value is not None and not connection.writes.error

    def _take(self) -> None:
        rows = self._upload_state.pending(self._upload_state.pending_ids() - self._taken)
        results = [Result.of(row.packed) for row in rows]
        reads = self._metadata.reads
        reads.prefetch(result.trace for result in results)
        for row, result in zip(rows, results, strict=True):
            trace = reads.trace(result.trace)
            if changed_in_place(trace) or not reads.known(result.trace):
                self._upload_state.settle(row, sent=False)
            else:
                self._taken.add(row.id)
                inline = result.size <= INLINE_BYTES and len(self._artifacts) >= _FEW_UPLOADS
                if not inline:
                    self._send_artifact(result)
                self._waiting.append(_Upload(row, result, trace, inline))

    def _send_artifact(self, result: Result) -> Future | None:
        if result.digest in self.on_remote:
            return None
        if result.digest not in self._artifacts:
            self._artifacts[result.digest] = self._connection.upload(self._state, result)
        return self._artifacts[result.digest]

    def _transfer_of(self, upload: _Upload) -> Transfer | None:
        """None while its artifact is on the way."""
        digest = upload.result.digest
        return Transfer.DONE if upload.inline or digest in self.on_remote else self._artifacts[digest].value

    def _send_records(self) -> None:
        self._gathering_since = time.monotonic()
        waiting, self._waiting = self._waiting, []
        groups: dict[str, dict[tuple[str, str], list[_Upload]]] = {}
        for upload in waiting:
            row, transfer = upload.row, self._transfer_of(upload)
            if transfer is Transfer.DONE:
                of_shard = groups.setdefault(shard_of(row.definition), {})
                of_shard.setdefault((row.definition, row.scope), []).append(upload)
            elif transfer is None:
                self._waiting.append(upload)
            else:
                self._done(upload, sent=False)
        for shard, of_shard in groups.items():
            for tags, uploads in _packed_together(of_shard):
                name = f"{shard}/{time_prefix(time.time())}-{self._writer}-{''.join(tags)}"
                self._packs.append((self._connection.write(name, partial(self._records, uploads)), uploads))

    def _records(self, uploads: list[_Upload]) -> list[RemoteRecord]:
        """Runs in a thread. It leaves out those whose small artifacts are gone."""
        records = []
        for row, result, trace, inline in uploads:
            data = read_intact(self._state, result) if inline else None
            if data is not None or not inline:
                records.append(RemoteRecord(result.cache_key, row.created, row.packed, trace, data))
            else:
                self._gone.add(row.packed)
        return records

    def _settle(self) -> None:
        packs, self._packs = self._packs, []
        for future, uploads in packs:
            if future.value:
                for upload in uploads:
                    self._done(upload, sent=upload.row.packed not in self._gone)
            else:
                self._packs.append((future, uploads))
        self._metadata.database.flush()

    def _done(self, upload: _Upload, *, sent: bool) -> None:
        self._upload_state.settle(upload.row, sent=sent)
        self._taken.discard(upload.row.id)
        self.sent += sent


def _packed_together(groups: dict[tuple[str, str], list[_Upload]]) -> Iterator[tuple[list[str], list[_Upload]]]:
    """The tags and the contents of each pack, given one shard's uploads by definition and scope."""
    tags: dict[str, None] = {}
    uploads: list[_Upload] = []
    size = 0
    for (definition, scope), group in groups.items():
        for upload in group:
            tag = tag_of(definition, scope if len(group) > _FEW_KEYS else upload.result.cache_key)
            if size > _PACK_BYTES or (len(tags) == MOST_TAGS and tag not in tags):
                yield list(tags), uploads
                tags, uploads, size = {}, [], 0
            tags[tag] = None
            uploads.append(upload)
            size += len(upload.row.packed) + upload.result.size * upload.inline + 80 * len(upload.trace)
    yield list(tags), uploads
