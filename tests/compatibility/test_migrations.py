"""A metadata.db of format 1 opens, and keeps what it knew."""

import sqlite3
from contextlib import closing

from barca_core.metadata.schema import VERSION


def schema(project):
    with closing(sqlite3.connect(project.root / ".barca/metadata.db")) as connection:
        tables = connection.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        return connection.execute("PRAGMA user_version").fetchone()[0], dict(tables)


def test_failures_of_format_1_become_those_of_their_keys(project, new_project, released):
    project.pipeline("""
        @asset(partitions={"k": partitions(["a", "b", "é"])})
        def keyed(k):
            assert k == "a", f"no {k}"
    """)
    run_id = project.get("keyed", env=released, code=1).json["run_id"]
    assert schema(project)[0] == 1
    first, second = (project.start("status", "--json") for _ in range(2))
    nodes = project.finish(first).by_name
    assert nodes == project.finish(second).by_name
    assert nodes["keyed"]["partitions"]["failed_keys"] == ["k=b", "k=é"]
    assert nodes["keyed"]["last_materialization"]["run_id"] == run_id
    assert project.get("keyed", "--partition", "k=a").ran == []
    fresh = new_project("fresh")
    fresh.pipeline("@asset\ndef one(): return 1")
    fresh.get("one")
    assert schema(project) == (VERSION, schema(fresh)[1])
