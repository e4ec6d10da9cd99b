"""A remote as one command uses it. Until a result is missing or pending, no driver is loaded and no request made."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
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
from barca_core.model.tuples import NamedTuple
from barca_core.model.walking import reachable
from barca_core.project.project import Project
from barca_core.remote.address import SIGNING_KEY, RemoteAddress
from barca_core.remote.blobs import INLINE_BYTES

if TYPE_CHECKING:
    from barca_core.remote.connection import RemoteConnection
    from barca_core.remote.downloader import Downloader
    from barca_core.remote.pins import SharedPins
    from barca_core.remote.uploader import Uploader

_ADVANCE_SECONDS = 0.5
# How long a run waits for uploads that are not its own.
_BACKLOG_SECONDS = 5


class Pushed(NamedTuple):
    """How much `barca remote push` sent."""

    results: int
    runs: int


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
        # Another key makes it another remote, since what was sent before would now be ignored.
        key = project.environ.get(SIGNING_KEY, "")
        address = digest_of(self.address.shown, key)[:12]
        identity = digest_of(self.address.identity(registry, project.environ), key)[:12]
        self.upload_state = UploadState(metadata.database, address, identity, writable=self.writable)
        self._started = time.time()
        self._sought: set[str] = set()
        self._advanced = time.monotonic()
        self._has_looked = False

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
                self._backlog.advance()
            self._advanced = time.monotonic()

    def push(self, *, history: bool) -> None:
        """At the end of a run, send its own results and wait for them, and for a little while what else is pending.

        Without `history`, runs go only along with something else, so that a cached `get` makes no request.
        """
        if not self.writable or not (history or self.upload_state.pending_ids() or any(self.unsent_latest())):
            return
        from barca_core.remote.connection import OutOfTime

        try:
            self._backlog.advance()
            self.uploader.finish()
            self._pins.send((each for each in self.unsent_latest() if each.latest.at >= self._started), self.uploader)
            self._send_inputs(self.uploader)
            with self.connection.at_most(_BACKLOG_SECONDS):
                self._send_backlog()
            self._compact()
        except OutOfTime:
            self._warn("upload_pending", f"uploads to {self.address.shown} are pending. `barca remote push` sends them")
        finally:
            self._metadata.database.flush()

    def push_all(self) -> Pushed:
        """Find what the remote has lost, and send that and all that is pending, however long it takes."""
        from barca_core.remote.backups import forget_if_lost
        from barca_core.remote.losses import mark_lost_results

        try:
            self._backlog.on_remote |= mark_lost_results(self.upload_state, self.connection)
            forget_if_lost(self.upload_state, self.connection)
            marks = self.upload_state.marks()
            self._pins.expect(filter(keeps_latest, self._nodes))
            for each in self._kept_latest():
                if each.mark == marks.get(each.node.id):
                    self._pins.repair(each.node, each.latest, self._backlog)
            self._metadata.database.flush()
            runs = self._send_backlog()
        finally:
            self._metadata.database.flush()
        return Pushed(self._backlog.sent.total(), runs)

    def unsent_latest(self) -> Iterator[UnsentLatest]:
        marks = self.upload_state.marks()
        return (each for each in self._kept_latest() if each.mark != marks.get(each.node.id))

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

        return RemoteConnection(self._project, self._registry, self._warn, lambda: self._while_waiting())

    @cached_property
    def downloader(self) -> "Downloader":
        from barca_core.remote.downloader import Downloader

        return Downloader(self._project, self._metadata, self.upload_state, self.connection)

    @cached_property
    def uploader(self) -> "Uploader":
        """For this command's own results."""
        return self._new_uploader(self._own_ids, retrying=False)

    @cached_property
    def _backlog(self) -> "Uploader":
        return self._new_uploader(lambda: self.upload_state.pending_ids() - self._own_ids(), retrying=True)

    @cached_property
    def _pins(self) -> "SharedPins":
        from barca_core.remote.pins import SharedPins

        return SharedPins(self._project, self._metadata, self.upload_state, self.connection, self.downloader)

    def _new_uploader(self, due: Callable[[], set[int]], *, retrying: bool) -> "Uploader":
        from barca_core.remote.uploader import Uploader

        return Uploader(self._project.state, self._metadata, self.upload_state, self.connection, due, retrying=retrying)

    def _own_ids(self) -> set[int]:
        return self.upload_state.pending_ids_since(self._started, {node.definition for node in self._nodes})

    def _kept_latest(self) -> Iterator[UnsentLatest]:
        for node in filter(keeps_latest, self._nodes):
            if loaded := self._metadata.latest_results.load(node.id):
                yield UnsentLatest(node, *loaded, _mark(node, loaded[1]))

    def _send_backlog(self) -> int:
        """Returns how many runs were backed up."""
        from barca_core.remote.backups import back_up

        connection = self.connection
        connection.wait([connection.probe()])
        self._backlog.advance()
        runs = 0 if connection.error_text else back_up(self.upload_state, connection)
        self._backlog.finish()
        self._metadata.database.flush()
        if not connection.error_text:
            self._pins.send(self.unsent_latest(), self._backlog)
            self._send_inputs(self._backlog)
        return runs

    def _compact(self) -> None:
        """Only a command that has added packs merges some, and only what its look-ups have listed."""
        if "downloader" in vars(self) and self.uploader.sent.total() and not self.connection.error_text:
            from barca_core.remote.compactor import Compactor
            from barca_core.remote.connection import OutOfTime

            with suppress(OutOfTime), self.connection.at_most(_BACKLOG_SECONDS):
                Compactor(self.connection, self.downloader.index).compact()

    def _send_inputs(self, uploader: "Uploader") -> None:
        """Records don't name their inputs, so say what is above those just sent, for `barca remote gc` to keep."""
        from barca_core.remote.packs import INPUTS, new_name

        index, nodes = self._metadata.latest_results, {node.id: node for node in self._nodes}
        sent = {definition for definition, count in uploader.sent.items() if count}
        direct = [above for node in self._nodes if node.definition in sent for above in node.upstream]
        inputs = reachable(direct, lambda node_id: nodes[node_id].upstream if node_id in nodes else ())
        if sent - {node.definition for node in self._nodes}:
            # Their nodes are not among this command's, so anything may be above them.
            inputs = set(index.all())
        tables = [loaded[1] for loaded in map(index.load, inputs) if loaded]
        if versions := list({version for table in tables for version in table.data_versions}):
            self.connection.write_and_wait(new_name(INPUTS), versions)


def _mark(node: Node, table: ResultTable) -> str:
    """Changes when these are worth sending again. A pin that was lost and computed again keeps its refresh ids."""
    rows = sorted(table.unpacked().items())
    return digest_of(
        *(f"{label} {result.data_version if node.traits.observes else result.refresh_id}" for label, result in rows)
    )
