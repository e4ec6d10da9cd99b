"""Taking results from a remote."""

from collections.abc import Collection, Iterable, Sequence

from barca_core.cache.artifacts import path_of
from barca_core.cache.remote_cache import Candidates
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.uploads import ADOPTED, UploadState
from barca_core.model.results import Result
from barca_core.project.debug_log import DEBUG, debug
from barca_core.project.project import Project, unwritable
from barca_core.remote.blobs import INLINE_BYTES, Transfer, remove_replaced, write_artifact
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.record_index import RecordIndex
from barca_core.remote.records import RemoteRecord
from barca_core.remote.thread_pool import Future


class Downloader:
    """Takes results from a remote: records when a decision serves them, and artifacts when something needs them."""

    def __init__(
        self, project: Project, metadata: Metadata, upload_state: UploadState, connection: RemoteConnection
    ) -> None:
        self.index = RecordIndex(connection)
        # For each packed result that has been found, its artifact if that came inside the record.
        self.artifacts: dict[bytes, bytes | None] = {}
        self._project = project
        self._metadata = metadata
        self._upload_state = upload_state
        self._connection = connection
        self._adopted: set[bytes] = set()
        self._unusable: set[bytes] = set()

    def find(self, definition: str, scope: str, cache_keys: Sequence[str]) -> Candidates:
        found: Candidates = {}
        seen = set()
        for record, result in self.index.find(definition, scope, cache_keys):
            self.note(record, result)
            if result.run_hash not in seen:
                seen.add(result.run_hash)
                found.setdefault(result.cache_key, []).append((result, record.packed))
        if DEBUG:
            debug("remote", f"has results for {len(found)} of {len(cache_keys)} keys of the definition {definition}")
        return found

    def note(self, record: RemoteRecord, result: Result) -> None:
        # A result that was sent again after its artifact was lost may have that inside only its second record.
        if self.artifacts.get(record.packed) is None:
            self.artifacts[record.packed] = record.data
        self._metadata.reads.add(result.trace, record.trace)

    def adopt(self, definition: str, scope: str, results: Iterable[bytes], replaced: Collection[str]) -> None:
        outdated = False
        for packed in results:
            if packed not in self._adopted:
                self._adopted.add(packed)
                result = Result.of(packed)
                replaces = result.run_hash in replaced
                self._metadata.results.add(
                    definition, result, packed, may_replace=replaces, scope=scope, shared=ADOPTED
                )
                if replaces:
                    outdated = True
                    remove_replaced(self._project.state, result)
        if outdated:
            self._metadata.results.outdate(definition)

    def fetch(self, results: Collection[bytes]) -> set[bytes]:
        """Download these results' artifacts, and return those results for which that worked."""
        wanted = {packed: Result.of(packed) for packed in results if packed not in self._unusable}
        origins = self._upload_state.origins(wanted.keys() - self.artifacts.keys())
        wanted = {packed: result for packed, result in wanted.items() if packed in origins or packed in self.artifacts}
        if not wanted:
            return set()
        connection, state = self._connection, self._project.state
        self._project.make_folder(state)
        self._find_again({packed: origin for packed, origin in origins.items() if wanted[packed].size <= INLINE_BYTES})
        transfers: dict[bytes, Transfer] = {}
        futures: dict[bytes, Future] = {}
        for packed, result in wanted.items():
            if (data := self.artifacts.get(packed)) is not None:
                transfers[packed] = self._write_inline(result, data)
            elif packed in self.artifacts or result.size > INLINE_BYTES:
                futures[packed] = connection.download(state, result)
        connection.wait(futures.values())
        transfers.update((packed, future.value) for packed, future in futures.items())
        fetched = {packed for packed, transfer in transfers.items() if transfer is Transfer.DONE}
        self._unusable |= wanted.keys() - fetched
        return fetched

    def _find_again(self, origins: dict[bytes, tuple[str, str]]) -> None:
        """A small artifact may be in its record, which an earlier command adopted or sent."""
        cache_keys: dict[tuple[str, str], list[str]] = {}
        for packed, origin in origins.items():
            cache_keys.setdefault(origin, []).append(Result.of(packed).cache_key)
        self.index.expect(definition for definition, _ in cache_keys)
        for origin, wanted in cache_keys.items():
            self.find(*origin, wanted)

    def _write_inline(self, result: Result, data: bytes) -> Transfer:
        try:
            return write_artifact(self._project.state, result, data)
        except OSError as error:
            raise unwritable(path_of(self._project.state, result), error) from None
