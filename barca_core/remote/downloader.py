"""Taking results from a remote."""

from collections.abc import Collection, Iterable, Sequence

from barca_core.cache.artifacts import path_of
from barca_core.cache.remote_cache import Candidates
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.uploads import ADOPTED, UploadState
from barca_core.model.results import Result
from barca_core.project.project import Project, unwritable
from barca_core.remote.blobs import CARRIED_BYTES, put_down, remove_replaced
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.record_index import RecordIndex
from barca_core.remote.records import Record


class Downloader:
    """Takes results from a remote: records when a decision serves them, and artifacts when something needs them."""

    def __init__(
        self, project: Project, metadata: Metadata, upload_state: UploadState, connection: RemoteConnection
    ) -> None:
        self.index = RecordIndex(connection)
        # By packed result, every record that has been found.
        self.records: dict[bytes, Record] = {}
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
        return found

    def note(self, record: Record, result: Result) -> None:
        self.records.setdefault(record.packed, record)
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

    def fetch(self, results: Collection[bytes]) -> bool:
        """Whether any of these artifacts could be had."""
        wanted = {packed: Result.of(packed) for packed in results if packed not in self._unusable}
        origins = self._upload_state.origins(wanted.keys() - self.records.keys())
        wanted = {packed: result for packed, result in wanted.items() if packed in origins or packed in self.records}
        if not wanted:
            return False
        connection, state = self._connection, self._project.state
        self._project.make_folder(state)
        self._find_again({packed: origin for packed, origin in origins.items() if wanted[packed].size <= CARRIED_BYTES})
        fetched = {packed for packed, result in wanted.items() if self._write_inline(packed, result)}
        futures = {
            packed: connection.download(state, each)
            for packed, each in wanted.items()
            if self._is_separate(packed, each)
        }
        connection.wait(futures.values(), connection.reads)
        fetched.update(packed for packed, future in futures.items() if future.value)
        self._unusable |= wanted.keys() - fetched
        return bool(fetched)

    def _find_again(self, origins: dict[bytes, tuple[str, str]]) -> None:
        """A small artifact may be in its record, which an earlier command adopted or sent."""
        cache_keys: dict[tuple[str, str], list[str]] = {}
        for packed, origin in origins.items():
            cache_keys.setdefault(origin, []).append(Result.of(packed).cache_key)
        self.index.expect(definition for definition, _ in cache_keys)
        for origin, wanted in cache_keys.items():
            self.find(*origin, wanted)

    def _is_separate(self, packed: bytes, result: Result) -> bool:
        record = self.records.get(packed)
        return record.data is None if record else result.size > CARRIED_BYTES

    def _write_inline(self, packed: bytes, result: Result) -> bool:
        record = self.records.get(packed)
        try:
            return bool(record and record.data is not None and put_down(self._project.state, result, record.data))
        except OSError as error:
            raise unwritable(path_of(self._project.state, result), error) from None
