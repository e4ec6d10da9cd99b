"""A metadata.db of format 1 that can't be written to is read without being migrated."""

import os
from contextlib import closing

from barca_core.metadata.metadata import Metadata
from barca_core.metadata.schema import VERSION
from barca_core.project.project import find_project


def test_it_is_migrated_only_in_memory(project, released, monkeypatch):
    project.pipeline("@asset\ndef broken(): raise ValueError")
    run_id = project.get("broken", env=released, code=1).json["run_id"]
    before = (project.root / ".barca/metadata.db").read_bytes()
    monkeypatch.setattr(os, "access", lambda *_: False)
    with closing(Metadata(find_project(str(project.root)), create=False)) as metadata:
        assert metadata.database.read("PRAGMA user_version") == [(VERSION,)]
        assert metadata.database.read("SELECT node, run_id FROM failures") == [("p.py:broken", run_id)]
    assert (project.root / ".barca/metadata.db").read_bytes() == before
