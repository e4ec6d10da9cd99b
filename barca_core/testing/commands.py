"""What every command must do. Subclass `CommandSuite`, and set `name` and `command`."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import pytest

from barca_core.cli.binding import bind, options_of
from barca_core.cli.main import run
from barca_core.cli.printing import print_reply
from barca_core.model.commands import Command
from barca_core.project.project import find_project
from barca_core.service.call import Call
from barca_core.service.session import Session, host_of

PIPELINE = """from barca import asset

@asset()
def rows():
    return [1, 2]

@asset(inputs={"rows": rows})
def total(rows):
    return sum(rows)
"""


class CommandSuite:
    """The tests that every command must pass.

    Each of `trials` is the arguments of one call that has to succeed, in a project with the assets `rows` and `total`.
    """

    name: ClassVar[str]
    command: ClassVar[Command]
    trials: ClassVar[Sequence[Sequence[str]]] = [()]

    def test_its_flags_differ_from_each_other_and_from_those_that_barca_adds(self) -> None:
        flags = ["--help", "-h", *(flag for option in options_of(self.command) for flag in option.flags.split())]
        assert sorted(flags) == sorted(set(flags))

    def test_its_help_has_a_summary_and_examples_that_it_accepts(self) -> None:
        assert self.command.summary.strip()
        lines = [shlex.split(example.partition("|")[0], comments=True) for example in self.command.examples]
        own = [words[2:] for words in lines if words[:2] == ["barca", self.name]]
        assert own
        assert [words for words in own if bind(self.name, self.command, words) is None] == []

    def test_it_replies_to_scripts_and_to_people(
        self, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
    ) -> None:
        (tmp_path / "barca.toml").touch()
        (tmp_path / "pipeline.py").write_text(PIPELINE)
        monkeypatch.chdir(tmp_path)
        project = find_project()
        for trial in self.trials:
            bound = bind(self.name, self.command, trial)
            assert bound, f"it doesn't accept {trial}"
            call = Call(self.name, bound.words, bound.options, True, project, host_of(project), run, _forbid_forks)
            reply = self.command.run(call)
            assert reply.error is None
            print_reply(self.command, reply, None, as_json=True)
            json.loads(capsys.readouterr().out)
            print_reply(self.command, reply, None, as_json=False)
            capsys.readouterr()


def _forbid_forks(session: Session) -> None:
    """pytest has threads and imports of its own."""
    session.may_fork = False
