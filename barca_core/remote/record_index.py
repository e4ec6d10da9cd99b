"""Looking up records on a remote."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from barca_core.model.results import Result
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.packs import MalformedPack
from barca_core.remote.records import PACK_NAME, RemoteRecord, parse_record, shard_of, tag_of, tags_in
from barca_core.remote.thread_pool import Future

_MOST_RELISTINGS = 32


class RecordIndex:
    """Finds a remote's records by cache key.

    Each shard is listed once and each pack read once, side by side and ahead of need.
    """

    def __init__(self, connection: RemoteConnection) -> None:
        # By shard, the names in its listing.
        self.packs: dict[str, list[str]] = {}
        self._connection = connection
        self._listings: dict[str, Future] = {}
        self._relistings = 0
        # The packs with each tag, by shard; and by writer, its packs that hold something of an expected definition.
        self._tagged: dict[tuple[str, str], list[tuple[str, str]]] = {}
        self._likely: dict[str, list[str]] = {}
        self._expected: set[tuple[str, str]] = set()
        self._useful_writers: set[str] = set()
        self._reads: dict[str, Future] = {}
        # What each pack that was opened holds, and those that have this command's signature.
        self._opened: dict[str, tuple[Any, ...]] = {}
        self._own: set[str] = set()
        self._gone: set[str] = set()
        # By shard, the packs that each look-up needed.
        self._needed: dict[str, set[frozenset[str]]] = {}
        # By cache key, unchecked records and their packs.
        self._entries: dict[str, list[tuple[str, Any]]] = {}

    def expect(self, definitions: Iterable[str]) -> None:
        for definition in definitions:
            shard = shard_of(definition)
            self._expected.add((shard, tag_of(definition)))
            if shard not in self._listings:
                self._listings[shard] = self._connection.list(shard)

    def find(self, definition: str, scope: str, cache_keys: Sequence[str]) -> list[tuple[RemoteRecord, Result]]:
        """Newest first."""
        shard = shard_of(definition)
        self.expect([definition])
        tags = {tag_of(definition, digest) for digest in (scope, *cache_keys)}
        while (names := self._open_tagged(shard, tags)) & self._gone and self._relistings < _MOST_RELISTINGS:
            self._list_again(shard)
        self._needed.setdefault(shard, set()).add(names)
        found = []
        for cache_key in cache_keys:
            for name, plain in self._entries.get(cache_key, ()):
                try:
                    found.append(parse_record(plain))
                except MalformedPack as error:
                    self._connection.ignore(name, error)
        return sorted(found, key=lambda pair: (pair[0].created, pair[0].packed), reverse=True)

    def read_together(self, shard: str) -> Iterable[Collection[str]]:
        """For each look-up in a shard, the packs that it needed."""
        return self._needed.get(shard, ())

    def is_own(self, name: str) -> bool:
        """Whether a pack has been opened, and is sound and signed as this command would sign it."""
        return name in self._own

    def own_contents(self, names: Sequence[str]) -> dict[str, tuple[Any, ...]]:
        self._read(names)
        for name in names:
            self._open(name)
        return {name: self._opened[name] for name in names if self.is_own(name)}

    def _open_tagged(self, shard: str, tags: set[str]) -> frozenset[str]:
        self._connection.await_for_decision(self._listings[shard])
        self._index()
        packs = {pack for tag in tags for pack in self._tagged.get((shard, tag), ())}
        self._read(name for name, _ in packs)
        self._read_ahead({writer for _, writer in packs})
        for name, _ in packs:
            self._open(name)
        return frozenset(name for name, _ in packs)

    def _list_again(self, shard: str) -> None:
        """A pack has gone since the listing, most likely into a merged one."""
        self._relistings += 1
        self._listings[shard] = self._connection.list(shard)
        del self.packs[shard]
        self._tagged = {key: packs for key, packs in self._tagged.items() if key[0] != shard}

    def _index(self) -> None:
        for shard, listing in self._listings.items():
            if shard not in self.packs and listing.done.is_set():
                self.packs[shard] = []
                for match in filter(None, map(PACK_NAME.fullmatch, listing.value or ())):
                    name, writer, tags = match[0], match[1], tags_in(match[0])
                    self.packs[shard].append(name)
                    for tag in tags:
                        self._tagged.setdefault((shard, tag), []).append((name, writer))
                    if any((shard, tag[:3]) in self._expected for tag in tags):
                        self._likely.setdefault(writer, []).append(name)

    def _read_ahead(self, writers: Collection[str]) -> None:
        """A node's cache key is known only once its inputs are, but the command that ran them mostly ran it too."""
        self._useful_writers.update(writers)
        for writer in self._useful_writers & self._likely.keys():
            self._read(self._likely.pop(writer))

    def _read(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._reads:
                self._reads[name] = self._connection.read(name)

    def _open(self, name: str) -> None:
        if name not in self._opened:
            connection = self._connection
            data = connection.await_for_decision(self._reads[name])
            self._opened[name] = connection.open(name, data)
            if data is None and not connection.error_text:
                self._gone.add(name)
            elif self._opened[name] and connection.signer.has_signed(name, data):
                self._own.add(name)
            for plain in self._opened[name]:
                if type(plain) is tuple and plain and type(plain[0]) is str:
                    self._entries.setdefault(plain[0], []).append((name, plain))
                else:
                    self._connection.ignore(name, MalformedPack("holds a malformed record"))
            self._reads[name].value = None
