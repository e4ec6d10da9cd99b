"""The table `parts`."""

from collections.abc import Callable

from barca_core.metadata.database import Database
from barca_core.model.nodes import Part
from barca_core.model.packing import pack, unpack


class PartIndex:
    """The parts of the definitions that have run, by digest, so that a later change can be named and shown."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._added: set[str] = set()
        self._read: dict[str, Part | None] = {}

    def add(self, definition: str, part_of: Callable[[str], Part]) -> None:
        waiting = [definition]
        while waiting:
            if (digest := waiting.pop()) not in self._added:
                self._added.add(digest)
                part = part_of(digest)
                self._database.write("INSERT OR REPLACE INTO parts VALUES (?, ?)", digest, pack(part))
                waiting += part.children

    def get(self, digest: str) -> Part | None:
        if digest not in self._read:
            rows = self._database.read("SELECT packed FROM parts WHERE digest = ?", digest)
            self._read[digest] = Part._make(unpack(rows[0][0])) if rows else None
        return self._read[digest]
