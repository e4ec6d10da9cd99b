"""The table `exports`."""

from barca_core.metadata.database import Database
from barca_core.model.packing import pack, unpack


class ExportIndex:
    """What each sink was last made to hold, for each key."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, node: str, sink: str) -> dict[str, tuple[str, str]]:
        """By label: a digest of what was exported, and the state that this left the sink in."""
        rows = self._database.read("SELECT packed FROM exports WHERE node = ? AND sink = ?", node, sink)
        return dict(unpack(rows[0][0])) if rows else {}

    def set(self, node: str, sink: str, exported: dict[str, tuple[str, str]]) -> None:
        self._database.write("INSERT OR REPLACE INTO exports VALUES (?, ?, ?)", node, sink, pack(exported))
