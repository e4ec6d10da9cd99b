"""`[env.NAME] fallback`: lets one environment use another's results, and writes nothing to that one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from barca_core.cache.artifacts import is_here
from barca_core.cache.hashes import is_external
from barca_core.cache.latest_results import keeps_latest
from barca_core.cache.remote_cache import Candidates
from barca_core.graph.graph import Graph
from barca_core.host.registry import Registry
from barca_core.metadata.metadata import Metadata
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.project.project import Project, unwritable
from barca_core.remote.blobs import Transfer, copy_artifact, remove_replaced

if TYPE_CHECKING:
    from barca_core.remote.downloader import Downloader
    from barca_core.remote.remote import Remote


class FallbackCache:
    """The `RemoteCache` of an environment with a `fallback`: its own remote's results, and then the fallback's.

    A result that is served is copied at once, so that it does not depend on what the other environment keeps.
    """

    def __init__(
        self,
        project: Project,
        registry: Registry,
        graph: Graph,
        metadata: Metadata,
        own: "Remote | None",
        stores_results: bool,
        warn: Callable[[str, str], None],
        while_waiting: Callable[[], None],
    ) -> None:
        self.stores_results = stores_results
        self._project, self._other = project, project._replace(chosen_env=project.fallback_env)
        self._registry = registry
        self._graph = graph
        self._metadata = metadata
        self._own = own
        self._warn, self._while_waiting = warn, while_waiting
        self._theirs = Metadata(self._other, create=False)
        self._offered: set[bytes] = set()
        self._adopted: set[bytes] = set()

    def find(self, node: Node, scope: str, cache_keys: Sequence[str]) -> Candidates:
        found = self._own.find(node, scope, cache_keys) if self._own else {}
        if keeps_latest(node) or node.external or self._may_ask_for_env(node):
            return found
        remote = self._downloader.find(node.definition, scope, cache_keys) if self._downloader else {}
        for candidates in (self._find_here(cache_keys), remote):
            for cache_key, results in candidates.items():
                seen = {result.run_hash for result, _ in found.get(cache_key, ())}
                usable = [each for each in results if each[0].run_hash not in seen and not self._is_external(each[0])]
                found.setdefault(cache_key, []).extend(usable)
                self._offered.update(packed for _, packed in usable)
        return {cache_key: results for cache_key, results in found.items() if results}

    def adopt(self, node: Node, scope: str, results: Iterable[bytes], replaced: Collection[str]) -> None:
        served = set(results)
        if self._own:
            self._own.adopt(node, scope, served - self._offered, replaced)
        if not self.stores_results:
            return
        taken = (served & self._offered) - self._adopted
        self._adopted |= taken
        for packed in taken:
            result = Result.of(packed)
            replaces = result.run_hash in replaced
            # The other environment has it, so it is never sent to this one's remote.
            self._metadata.results.add(node.definition, result, packed, may_replace=replaces, scope=scope, shared=None)
            if replaces:
                self._metadata.results.outdate(node.definition)
                remove_replaced(self._project.state, result)
        self.fetch(taken)

    def adopt_latest(self, node: Node, holds: Callable[[str], bool]) -> None:
        if self._own:
            self._own.adopt_latest(node, holds)

    def holds(self, results: Iterable[bytes]) -> set[bytes]:
        wanted = set(results)
        theirs = self._among_theirs(wanted)
        return theirs | (self._own.holds(wanted - theirs) if self._own else set())

    def fetch(self, results: Iterable[bytes], *, damaged: bool = False) -> set[bytes]:
        wanted, state = set(results), self._project.state
        came = self._own.fetch(wanted - self._offered, damaged=damaged) if self._own else set()
        absent = {each for each in wanted - came if each and (damaged or not is_here(state, Result.of(each)))}
        due = self._among_theirs(absent)
        came.update(filter(self._copy, due))
        if due - came and self._downloader:
            came |= self._downloader.fetch(due - came)
        return came

    def _among_theirs(self, results: set[bytes]) -> set[bytes]:
        """Also those that an earlier command took, whose copies may have been lost since."""
        return {each for each in results if each in self._offered or is_here(self._other.state, Result.of(each))}

    def _find_here(self, cache_keys: Sequence[str]) -> Candidates:
        theirs, found = self._theirs, Candidates()
        try:
            for cache_key, results in theirs.results.find(cache_keys).items():
                for result, packed in results:
                    # Those of barca 0.1 have no time, and may have read more than was recorded.
                    if result.at and is_here(self._other.state, result) and theirs.reads.known(result.trace):
                        self._metadata.reads.add(result.trace, theirs.reads.trace(result.trace))
                        found.setdefault(cache_key, []).append((result, packed))
        finally:
            # A connection must not be open across a fork.
            theirs.close()
            theirs.results.forget_slots()
        return found

    def _copy(self, packed: bytes) -> bool:
        self._project.make_folder(self._project.state)
        try:
            return copy_artifact(self._other.state, self._project.state, Result.of(packed)) is Transfer.DONE
        except OSError as error:
            raise unwritable(self._project.state, error) from None

    def _is_external(self, result: Result) -> bool:
        return is_external(self._metadata.reads.trace(result.trace))

    def _may_ask_for_env(self, node: Node) -> bool:
        """The environment's name is in no hash."""
        return any(name.startswith("barca.context") for name in self._graph.externals(node))

    @cached_property
    def _downloader(self) -> "Downloader | None":
        """From the other environment's part of the remote, into this one's folder."""
        if not self._own:
            return None
        from barca_core.remote.connection import RemoteConnection
        from barca_core.remote.downloader import Downloader

        connection = RemoteConnection(self._other, self._registry, self._warn, self._while_waiting)
        return Downloader(self._project, self._metadata, self._own.upload_state, connection)
