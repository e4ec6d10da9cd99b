"""The tables `results` and `generations`."""

import time
from collections.abc import Iterable, Sequence

from barca_core.metadata.database import Database
from barca_core.model.digests import slot_of as slot_of
from barca_core.model.results import Result

_FEWEST_MISSES = 16
# Reading this many slots takes as long as looking one up.
_ROWS_FOR_A_QUERY = 40
_INSERT = "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"


class ResultIndex:
    """Every cached result, found by its cache key."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._generations: dict[str, int] | None = None
        # Every slot that has a result, once enough look-ups have been in vain to make reading them all worth it.
        self._slots: set[int] | None = None
        self._misses = 0

    def find(self, cache_keys: Sequence[str]) -> dict[str, list[tuple[Result, bytes]]]:
        """For each cache key that has results, those results and their packed form, newest first."""
        slots = list(map(slot_of, cache_keys))
        if self._slots is not None and self._slots.isdisjoint(slots):
            return {}
        if len(slots) == 1:
            rows = self._database.read("SELECT id, packed FROM results WHERE slot = ?", *slots)
        else:
            rows = self._database.read_each("SELECT id, packed FROM results WHERE slot IN", slots)
        if not rows:
            self._note_miss()
        found: dict[str, list[tuple[Result, bytes]]] = {}
        seen = set()
        for _, packed in sorted(rows, reverse=True):
            result = Result.of(packed)
            if result.run_hash not in seen:
                seen.add(result.run_hash)
                found.setdefault(result.cache_key, []).append((result, packed))
        return found

    def definitions_of(self, results: Iterable[Result]) -> set[str]:
        """Those that these results came from, unless they have been evicted."""
        slots = [slot_of(result.cache_key) for result in results]
        rows = self._database.read_each("SELECT definition FROM results WHERE slot IN", slots) if slots else ()
        return {definition for (definition,) in rows}

    def slots_of(self, definitions: Iterable[str]) -> dict[str, list[int]]:
        """By definition, those of its results. This reads every row."""
        found: dict[str, list[int]] = {}
        for definition, slot in self._database.read_each(
            "SELECT definition, slot FROM results WHERE definition IN", definitions
        ):
            found.setdefault(definition, []).append(slot)
        return found

    def most_rows(self) -> int:
        """A bound on how many there are, found without counting them."""
        return self._database.read("SELECT (SELECT max(id) FROM results) - (SELECT min(id) FROM results)")[0][0] or 0

    def stored_as(self, paths: Iterable[str]) -> list[Result]:
        rows = self._database.read_each("SELECT packed FROM results WHERE path IN", paths)
        return [Result.of(packed) for (packed,) in rows]

    def add(
        self, definition: str, result: Result, packed: bytes, *, may_replace: bool, scope: str, shared: str | None
    ) -> None:
        slot = slot_of(result.cache_key)
        write = self._database.write
        if self._slots is not None:
            self._slots.add(slot)
        if may_replace:
            write("DELETE FROM results WHERE slot = ? AND path = ?", slot, result.path)
        write(_INSERT, slot, definition, result.path, result.size, time.time(), packed, scope[:8], shared)

    def generation(self, definition: str) -> int:
        return self._all_generations().get(definition, 0)

    def outdate(self, definition: str) -> None:
        """Make latest results that were saved earlier no longer stand in for a look-up of this definition's results."""
        self._all_generations()[definition] = self.generation(definition) + 1
        self._database.write(
            "INSERT INTO generations VALUES (?, 1) ON CONFLICT DO UPDATE SET number = number + 1", definition
        )

    def total_bytes(self) -> int:
        return int(self._database.read("SELECT artifact_bytes FROM totals")[0][0])

    def forget(self) -> None:
        self._generations = None
        self.forget_slots()

    def forget_slots(self) -> None:
        """Another command may have stored results."""
        self._slots, self._misses = None, 0

    def _note_miss(self) -> None:
        """The table is measured each time that the misses have doubled."""
        self._misses += 1
        is_due = self._slots is None and self._misses >= _FEWEST_MISSES and self._misses.bit_count() == 1
        if is_due and self.most_rows() <= self._misses * _ROWS_FOR_A_QUERY:
            rows = [*self._database.read("SELECT slot FROM results"), *self._database.waiting(_INSERT)]
            self._slots = {row[0] for row in rows}

    def _all_generations(self) -> dict[str, int]:
        if self._generations is None:
            self._generations = dict(self._database.read("SELECT * FROM generations"))
        return self._generations
