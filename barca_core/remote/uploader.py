"""Sends the pending results while a run goes on. A record leaves only after its artifact has arrived."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from barca_core.cache.artifacts import read_intact
from barca_core.cache.hashes import changed_in_place
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.uploads import PendingResult, UploadState
from barca_core.model.results import Result, Trace
from barca_core.model.tuples import NamedTuple
from barca_core.remote.blobs import INLINE_BYTES, Transfer
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.packs import time_prefix
from barca_core.remote.records import MOST_TAGS, RemoteRecord, shard_of, tag_of
from barca_core.remote.thread_pool import Future

# Records wait this long for others, since every pack lengthens every later listing.
_GATHER_SECONDS = 10
# The same once a command has nothing else to do. It doubles each time.
_FIRST_GATHER_SECONDS = 1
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
    # The upload that its record waits for, if any.
    artifact: Future | None


class Uploader:
    """Sends some of the pending results: first each artifact, and then the records, gathered into packs.

    Large artifacts have threads of their own, so that a slow one holds up neither a small one nor any pack.
    """

    def __init__(
        self,
        state: str,
        metadata: Metadata,
        upload_state: UploadState,
        connection: RemoteConnection,
        due: Callable[[], set[int]],
        *,
        retrying: bool,
    ) -> None:
        """`due` gives the ids of the results to send. With `retrying`, an earlier command may have sent artifacts."""
        # By definition, how many results were sent.
        self.sent: Counter[str] = Counter()
        # The digests of artifacts that are known to be on the remote.
        self.on_remote: set[str] = set()
        self._state = state
        self._metadata = metadata
        self._upload_state = upload_state
        self._connection = connection
        self._due = due
        self._retrying = retrying
        self._small, self._large = connection.write_pool(), connection.write_pool()
        self._writer = os.urandom(4).hex()
        self._gone: set[bytes] = set()
        self._taken: set[int] = set()
        self._artifacts: dict[str, Future] = {}
        self._waiting: list[_Upload] = []
        self._packs: list[tuple[Future, list[_Upload]]] = []
        self._gathering_since = time.monotonic()

    def advance(self) -> None:
        """Start what can be started, without waiting."""
        self._take(wait=False)
        if time.monotonic() - self._gathering_since > _GATHER_SECONDS:
            self._send_records()
        self._settle()

    def finish(self) -> None:
        """Wait until each result is sent or its pool has failed. Records leave as their artifacts arrive."""
        seconds = _FIRST_GATHER_SECONDS
        try:
            self._take(wait=True)
            while self._waiting or self._packs:
                self._connection.wait(self._artifacts.values(), seconds)
                self._send_records()
                self._connection.wait([future for future, _ in self._packs])
                self._settle()
                seconds = min(2 * seconds, _GATHER_SECONDS)
        finally:
            self._settle()

    def send_artifacts(self, results: Sequence[Result]) -> Transfer:
        """DONE if all of these are now on the remote."""
        if results and not self._is_reachable(wait=True):
            return Transfer.FAILED
        futures = [self._send_artifact(result) for result in results if result.digest not in self.on_remote]
        self._connection.wait(futures)
        return Transfer.DONE if all(future.value is Transfer.DONE for future in futures) else Transfer.FAILED

    def _is_reachable(self, *, wait: bool) -> bool:
        """An upload may take minutes, so a remote that hangs is found out with a request that may not."""
        probe = self._connection.probe()
        self._connection.wait([probe] if wait else [])
        return probe.value is not None and not self._small.error

    def _take(self, *, wait: bool) -> None:
        if not (ids := self._due() - self._taken) or not self._is_reachable(wait=wait):
            return
        found = [(row, Result.of(row.packed)) for row in self._upload_state.pending(ids)]
        reads = self._metadata.reads
        reads.prefetch(result.trace for _, result in found)
        for row, result in sorted(found, key=lambda pair: pair[1].size):
            trace = reads.trace(result.trace)
            if changed_in_place(trace) or not reads.known(result.trace):
                self._upload_state.settle(row, sent=False)
                continue
            self._taken.add(row.id)
            needed = result.digest not in self.on_remote
            inline = needed and result.size <= INLINE_BYTES and len(self._artifacts) >= _FEW_UPLOADS
            artifact = self._send_artifact(result) if needed and not inline else None
            self._waiting.append(_Upload(row, result, trace, inline, artifact))

    def _send_artifact(self, result: Result) -> Future:
        if result.digest not in self._artifacts:
            is_large = result.size > INLINE_BYTES
            self._artifacts[result.digest] = self._connection.upload(
                self._large if is_large else self._small, self._state, result, unless_there=is_large and self._retrying
            )
        return self._artifacts[result.digest]

    def _send_records(self) -> None:
        self._gathering_since = time.monotonic()
        waiting, self._waiting = self._waiting, []
        groups: dict[str, dict[tuple[str, str], list[_Upload]]] = {}
        for upload in waiting:
            row, artifact = upload.row, upload.artifact
            if artifact and artifact.is_open:
                self._waiting.append(upload)
            elif not artifact or artifact.value is Transfer.DONE:
                of_shard = groups.setdefault(shard_of(row.definition), {})
                of_shard.setdefault((row.definition, row.scope), []).append(upload)
            elif artifact.value is Transfer.FAILED:
                self._done(upload, sent=False)
        for shard, of_shard in groups.items():
            for tags, uploads in _packed_together(of_shard):
                name = f"{shard}/{time_prefix(time.time())}-{self._writer}-{''.join(tags)}"
                writing = self._connection.write(self._small, name, partial(self._records, uploads))
                self._packs.append((writing, uploads))

    def _records(self, uploads: list[_Upload]) -> list[RemoteRecord]:
        """Runs in a thread. It leaves out those whose small artifacts are gone."""
        records = []
        for row, result, trace, inline, _ in uploads:
            data = read_intact(self._state, result) if inline else None
            if data is not None or not inline:
                records.append(RemoteRecord(result.cache_key, row.created, row.packed, trace, data))
            else:
                self._gone.add(row.packed)
        return records

    def _settle(self) -> None:
        packs, self._packs = self._packs, []
        for future, uploads in packs:
            if future.is_open:
                self._packs.append((future, uploads))
            elif future.value:
                for upload in uploads:
                    self._done(upload, sent=upload.row.packed not in self._gone)
        self._metadata.database.flush()

    def _done(self, upload: _Upload, *, sent: bool) -> None:
        self._upload_state.settle(upload.row, sent=sent)
        self._taken.discard(upload.row.id)
        self.sent[upload.row.definition] += sent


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
