"""What the cache asks of a remote. It only offers results: whether one is served is decided here."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol

from barca_core.model.nodes import Node
from barca_core.model.results import Result

# By cache key, results and their packed form, newest first.
Candidates = dict[str, list[tuple[Result, bytes]]]


class RemoteCache(Protocol):
    """A cache shared between machines, as decisions see it."""

    # False for a command that only looks.
    stores_results: bool

    def find(self, node: Node, scope: str, cache_keys: Sequence[str]) -> Candidates: ...

    def adopt(self, node: Node, scope: str, results: Iterable[bytes], replaced: Collection[str]) -> None:
        """These results of `find` are served. `replaced` holds the run hashes that have a result here already."""

    def adopt_latest(self, node: Node, holds: Callable[[str], bool]) -> None:
        """Take the newest pin or observation of a node that has none here, if each of its traces `holds`."""

    def holds(self, results: Iterable[bytes]) -> set[bytes]:
        """Those whose artifacts are known to be there, with no request made."""

    def fetch(self, results: Iterable[bytes], *, damaged: bool = False) -> set[bytes]:
        """Download the artifacts that are not here, or that are `damaged`. Returns the results of those that came."""
