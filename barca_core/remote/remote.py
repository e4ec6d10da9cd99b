"""A remote as one command uses it. Until a result is missing or pending, no driver is loaded and no request made."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from barca_core.cache.artifacts import is_here
from barca_core.cache.latest_results import keeps_latest
from barca_core.cache.remote_cache import Candidates
from barca_core.host.registry import Registry
from barca_core.metadata.latest_results import ResultTable
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.uploads import UnsentLatest, UploadState
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.project.project import Project
from barca_core.remote.address import RemoteAddress
from barca_core.remote.blobs import INLINE_BYTES

if TYPE_CHECKING:
    from barca_core.remote.connection import RemoteConnection
    from barca_core.remote.downloader import Downloader
    from barca_core.remote.pins import SharedPins
    from barca_core.remote.uploader import Uploader

SIGNING_KEY = "BARCA_REMOTE_SIGNING_KEY"
_ADVANCE_SECONDS = 0.5


class Remote:
    """A remote as one command uses it: the `RemoteCache` that the cache asks, and the sender of what is pending.

    Its parts are imported and built on first use, so a cached `get` pays for none of them.
    """

    def __init__(
        self,
        project: Project,
        registry: Registry,
        metadata: Metadata,
        nodes: Sequence[Node],
        stores_results: bool,
        warn: Callable[[str, str], None],
        while_waiting: Callable[[], None],
    ) -> None:
        """`nodes` are those that the command may ask about, in graph order.

        `warn` takes a kind and a message. `while_waiting` is called during each wait, and raises to end it.
        """
        self.stores_results = stores_results
        self.writable = stores_results and not project.settings.remote_read_only
        self.address = RemoteAddress.of(project)
        self._warn = warn
        self._while_waiting = while_waiting
        self._project = project
        self._registry = registry
        self._metadata = metadata
        self._nodes = nodes
        self._key = project.environ.get(SIGNING_KEY, "")
        # Another key makes it another remote, since what was sent before would now be ignored.
        self.upload_state = UploadState(metadata.database, digest_of(self.address.shown, self._key)[:12])
        self._sought: set[str] = set()
        self._advanced = time.monotonic()
        self._has_looked = False
        if self.writable:
            self.upload_state.prepare()

    def find(self, node: Node, scope: str, cache_keys: Sequence[str]) -> Candidates:
        if not self._has_looked:
            self._has_looked = True
            later = self._nodes[self._nodes.index(node) :] if node in self._nodes else ()
            self.downloader.index.expect(each.definition for each in later if each.traits.cached)
        return self.downloader.find(node.definition, scope, cache_keys)

    def adopt(self, node: Node, scope: str, results: Iterable[bytes], replaced: Collection[str]) -> None:
        if self.stores_results:
            self.downloader.adopt(node.definition, scope, results, replaced)

    def adopt_latest(self, node: Node, holds: Callable[[str], bool]) -> None:
        if node.id in self._sought:
            return
        latest_results = self._metadata.latest_results
        if not self._sought:
            self._pins.expect(
                each for each in self._nodes if keeps_latest(each) and each.id not in latest_results.all()
            )
        self._sought.add(node.id)
        if not (found := self._pins.newest(node, holds)):
            return
        latest, table = found
        if self.stores_results:
            # No cache key leads to these records again, so what they carry is kept now.
            self.fetch(packed for packed in table.results if Result.of(packed).size <= INLINE_BYTES)
            self.downloader.adopt(latest.definition, "", table.results, ())
            latest_results.save(latest, table)
            self.upload_state.set_mark(node.id, _mark(node, table))
            self._metadata.database.flush()
        else:
            latest_results.borrow(latest, table)

    def holds(self, results: Iterable[bytes]) -> set[bytes]:
        wanted = set(results)
        found = wanted & self.downloader.artifacts.keys() if "downloader" in vars(self) else set()
        return found.union(self.upload_state.origins(wanted - found))

    def fetch(self, results: Iterable[bytes], *, damaged: bool = False) -> set[bytes]:
        state = self._project.state
        wanted = {packed for packed in results if packed and (damaged or not is_here(state, Result.of(packed)))}
        return self.downloader.fetch(wanted) if wanted else set()

    def note_uploaded(self, packed: bytes) -> None:
        """A worker on another machine has put this result's artifact on the remote."""
        self.uploader.on_remote.add(Result.of(packed).digest)
        self.downloader.artifacts[packed] = None

    def advance(self) -> None:
        """Start to upload what metadata.db has gained."""
        if self.writable and time.monotonic() - self._advanced > _ADVANCE_SECONDS:
            if "uploader" in vars(self) or self.upload_state.pending_ids():
                self.uploader.advance()
            self._advanced = time.monotonic()

    def push(self, *, history: bool) -> int:
        """Send what is pending, and wait for it. Returns how many runs were backed up.

        Without `history`, runs go only along with something else, so that a cached `get` makes no request.
        """
        if not self.writable or not (history or self.upload_state.pending_ids() or any(self.unsent_latest())):
            return 0
        from barca_core.remote.backups import back_up

        try:
            self.uploader.finish()
            if self.connection.writes.error:
                return 0
            self._pins.send(self.unsent_latest(), self.uploader, self.upload_state.marks())
            return back_up(self.upload_state, self.connection)
        finally:
            self._metadata.database.flush()

    def unsent_latest(self) -> Iterator[UnsentLatest]:
        marks = self.upload_state.marks()
        for node in filter(keeps_latest, self._nodes):
            loaded = self._metadata.latest_results.load(node.id)
            if loaded and (mark := _mark(node, loaded[1])) != marks.get(node.id):
                yield UnsentLatest(node, *loaded, mark)

    @contextmanager
    def waiting_with(self, while_waiting: Callable[[], None]) -> Iterator[None]:
        """`while_waiting` may itself lead to a wait, and is not called again from there."""
        before = self._while_waiting

        def once() -> None:
            self._while_waiting = before
            while_waiting()
            self._while_waiting = once

        self._while_waiting = once
        try:
            yield
        finally:
            self._while_waiting = before

    @cached_property
    def connection(self) -> "RemoteConnection":
        from barca_core.remote.connection import RemoteConnection

        return RemoteConnection(self._project, self._registry, self._key, self._warn, lambda: self._while_waiting())

    @cached_property
    def downloader(self) -> "Downloader":
        from barca_core.remote.downloader import Downloader

        return Downloader(self._project, self._metadata, self.upload_state, self.connection)

    @cached_property
    def uploader(self) -> "Uploader":
        from barca_core.remote.uploader import Uploader

        return Uploader(self._project.state, self._metadata, self.upload_state, self.connection)

    @cached_property
    def _pins(self) -> "SharedPins":
        from barca_core.remote.pins import SharedPins

        return SharedPins(self._project, self._metadata, self.upload_state, self.connection, self.downloader)


def _mark(node: Node, table: ResultTable) -> str:
    """Changes when these are worth sending again. A pin that was lost and computed again keeps its refresh ids."""
    rows = sorted(
        (label, Result.of(packed)) for label, packed in zip(table.labels, table.results, strict=True) if packed
    )
    return digest_of(
        *(f"{label} {result.data_version if node.traits.observes else result.refresh_id}" for label, result in rows)
    )
