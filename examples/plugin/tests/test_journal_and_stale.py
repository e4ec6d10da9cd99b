import pytest

from barca_core.testing.commands import CommandSuite
from barca_core.testing.listeners import ListenerSuite
from barca_extras.journal import Journal
from barca_extras.stale import COMMAND


class TestJournal(ListenerSuite):
    plugin = Journal({})

    @pytest.fixture(autouse=True)
    def journal(self, tmp_path, monkeypatch):
        monkeypatch.setenv("RUN_JOURNAL", str(tmp_path / "journal"))


class TestStale(CommandSuite):
    name = "stale"
    command = COMMAND
    trials = [(), ("pipeline.py",)]
