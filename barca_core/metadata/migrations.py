"""Brings a metadata.db that an earlier barca wrote up to today's format."""

from collections.abc import Callable
from sqlite3 import Connection

from barca_core.metadata.schema import CHECKS, FAILURES, VERSION, VERSIONS
from barca_core.model.packing import pack, unpack
from barca_core.model.servings import Provenance, mark_of, own_cache_keys, sheets_of


def migrate(connection: Connection) -> None:
    """Call it in a transaction, so that all of it happens or none, and only once if two commands try."""
    for version in range(connection.execute("PRAGMA user_version").fetchone()[0], VERSION):
        _FROM[version](connection)
        connection.execute(f"PRAGMA user_version = {version + 1}")


def _keep_failures_by_key(connection: Connection) -> None:
    """Format 1 had one failure for a node. History says which of its keys failed, unless it was a sink."""
    failures = connection.execute("SELECT node, at, definition, error FROM failures").fetchall()
    connection.execute("DROP TABLE failures")
    connection.execute(FAILURES)
    for node, at, definition, error in failures:
        last = {}
        for run_id, packed in connection.execute("SELECT run_id, packed FROM steps WHERE node = ? ORDER BY id", [node]):
            for label, _, started, seconds, message in unpack(packed):
                last[label] = started + seconds, message, run_id
        failed = {label: step for label, step in last.items() if step[1] is not None} or {"": (at, error, "")}
        for label, (ended, message, run_id) in failed.items():
            text = message.encode(errors="replace").decode()
            row = node, label.encode(errors="surrogatepass"), ended, definition, text, run_id
            connection.execute("INSERT INTO failures VALUES (?, ?, ?, ?, ?, 'step', ?)", row)
    # What killed runs left of their nodes, without the numbers of their steps.
    connection.execute("DELETE FROM active WHERE run_id NOT LIKE '% output'")


def _keep_latest_as_servings(connection: Connection) -> None:
    """So that each node's latest results stay versions once others replace them."""
    for node, packed in connection.execute("SELECT * FROM heads").fetchall():
        definition, _, signature, data_version, _, variables, inputs, traces, _, at, page = unpack(packed)[4:]
        pages = connection.execute("SELECT packed FROM pages WHERE node = ? ORDER BY number", [node])
        tables = [unpack(each) for (each,) in ([(page,)] if page else pages)]
        labels, _, *names, results = ([cell for table in tables for cell in table[column]] for column in range(5))
        sheets = dict(sheets_of([labels, own_cache_keys(results), *names]))
        connection.executemany("INSERT OR IGNORE INTO sheets VALUES (?, ?)", sheets.items())
        about = pack((Provenance(definition, variables, inputs), list(sheets)))
        row = node, mark_of(signature, data_version, traces), at, data_version, about
        connection.execute("INSERT INTO servings VALUES (?, ?, ?, ?, ?)", row)


def _from_first_format(connection: Connection) -> None:
    _keep_failures_by_key(connection)
    connection.execute(CHECKS)
    for table in VERSIONS:
        connection.execute(table)
    _keep_latest_as_servings(connection)
    # So that each result is looked at once more, in case it has reads that were not seen then.
    connection.execute("INSERT OR IGNORE INTO generations SELECT DISTINCT definition, 0 FROM results")
    connection.execute("UPDATE generations SET number = number + 1")


# By the format that each starts from.
_FROM: dict[int, Callable[[Connection], None]] = {1: _from_first_format}
