"""Keeps a remote cache in one SQLite file: BARCA_REMOTE_URI=sqlite:///srv/cache.db"""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from barca_core.plugin import Options, read_options


class SqliteStore:
    """A store that keeps each blob as a row."""

    def __init__(self, uri: str, options: Options) -> None:
        self._path = uri.removeprefix("sqlite://")
        self._timeout = read_options("sqlite", options, timeout=30.0)["timeout"]

    def read(self, name: str) -> bytes:
        rows = self._run("SELECT data FROM blobs WHERE name = ?", name)
        if not rows:
            raise FileNotFoundError(name)
        return bytes(rows[0][0])

    def write(self, name: str, data: bytes) -> None:
        self._run("INSERT OR REPLACE INTO blobs VALUES (?, ?)", name, data)

    def download(self, name: str, path: str) -> None:
        Path(path).write_bytes(self.read(name))

    def upload(self, name: str, path: str, *, move: bool = False) -> None:
        self.write(name, Path(path).read_bytes())

    def names(self, folder: str) -> list[str]:
        # "0" is the character after "/".
        rows = self._run("SELECT name FROM blobs WHERE name > ? AND name < ?", f"{folder}/", f"{folder}0")
        return [name for (name,) in rows]

    def delete(self, name: str) -> None:
        self._run("DELETE FROM blobs WHERE name = ?", name)

    def _run(self, sql: str, *values: object) -> list[Any]:
        """One connection for each call, since barca calls from several threads."""
        try:
            with closing(sqlite3.connect(self._path, self._timeout)) as connection, connection:
                connection.execute("CREATE TABLE IF NOT EXISTS blobs (name TEXT PRIMARY KEY, data BLOB)")
                return connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise OSError(f"{self._path}: {error}") from error
