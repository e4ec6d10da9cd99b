"""The table `exports`."""

import os
import sqlite3
from contextlib import closing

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


def exported_in(state: str, sink: str) -> set[str]:
    """The states that another environment, whose folder is `state`, left a sink's files in."""
    from urllib.parse import quote

    address = f"file:{quote(os.fsencode(os.path.join(state, 'metadata.db')))}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            rows = connection.execute("SELECT packed FROM exports WHERE sink = ?", (sink,)).fetchall()
    except sqlite3.Error:
        return set()
    return {files for (packed,) in rows for _, files in dict(unpack(packed)).values() if files}
