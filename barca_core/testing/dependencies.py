"""What every kind of dependency must do. Its plugin has to be installed.

class TestMine(DependencySuite):
    kind = "mine"

    def put(self, project, name, text):
        ...  # make the thing called `name` hold `text`, or remove it if that is None
"""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import pytest

from barca_core.host.interfaces import Options
from barca_core.host.plugins import Host
from barca_core.plugin.dependencies import MISSING, UNSTABLE, DependencyContext, DependencyKind
from barca_core.plugin.files import FileStates
from barca_core.testing.projects import ScratchProject

_TEXTS = ("a first secret", "the second secret", "and then a third secret")


class DependencySuite:
    """The tests that a kind of dependency must pass."""

    # The provider's name, and its table of settings.
    kind: ClassVar[str]
    options: ClassVar[Options] = {}
    # Three things that `put` can make.
    names: ClassVar[Sequence[str]] = ("one", "é two", "three%s{0}")
    # Whether a state follows what a thing holds, and not when or where it was made, so that machines share results.
    by_content: ClassVar[bool] = True
    # Whether what is not there has the state MISSING. A pattern with no matches need not.
    can_be_missing: ClassVar[bool] = True

    def put(self, project: ScratchProject, name: str, text: str | None) -> None:
        """Make the thing of this name hold the text, or with None remove it."""
        raise NotImplementedError

    @pytest.fixture
    def scratch(self, tmp_path: Path) -> ScratchProject:
        return ScratchProject(tmp_path / "project")

    def test_one_instance_sees_a_thing_appear_change_and_go(self, scratch: ScratchProject) -> None:
        kind, name = self._build(scratch), self.names[0]
        seen = [*kind.states([name])]
        for text in (*_TEXTS[:2], None):
            self.put(scratch, name, text)
            seen += kind.states([name])
        assert len(set(seen[:3])) == 3 and seen[3] == seen[0]
        assert UNSTABLE not in seen
        assert seen[0] == MISSING or not self.can_be_missing

    def test_a_worker_and_a_later_command_find_the_same_state(self, scratch: ScratchProject) -> None:
        self._put_all(scratch)
        assert self._states(scratch) == self._states(scratch)

    def test_many_names_at_once_have_the_states_that_each_has_alone(self, scratch: ScratchProject) -> None:
        self._put_all(scratch)
        self.put(scratch, self.names[1], None)
        alone = [state for name in self.names for state in self._build(scratch).states([name])]
        assert self._states(scratch) == alone
        assert list(self._build(scratch).states(self.names[::-1])) == alone[::-1]

    def test_a_change_to_one_thing_leaves_the_others_alone(self, scratch: ScratchProject) -> None:
        self._put_all(scratch)
        before = self._states(scratch)
        self.put(scratch, self.names[0], _TEXTS[1])
        assert self._states(scratch)[1:] == before[1:]

    def test_a_state_is_text_that_gives_no_content_away(self, scratch: ScratchProject) -> None:
        self._put_all(scratch)
        assert [state for state in self._states(scratch) if type(state) is not str or "secret" in state] == []

    def test_another_checkout_finds_the_same_states(self, scratch: ScratchProject, tmp_path: Path) -> None:
        if not self.by_content:
            pytest.skip("its states do not follow content")
        self._put_all(scratch)
        here = self._states(scratch)
        self._put_all(other := ScratchProject(tmp_path / "é [2]"))
        assert self._states(other) == here

    def test_it_has_one_line_for_each_read_and_each_change(self, scratch: ScratchProject) -> None:
        self._put_all(scratch)
        kind, (one, other, _) = self._build(scratch), self._states(scratch)
        changes = ((one, other), (one, MISSING), (MISSING, one), (UNSTABLE, one), (one, UNSTABLE))
        for name in self.names:
            lines = [kind.describe(name, state) for state in (one, MISSING, UNSTABLE)]
            lines += [kind.describe_change(name, before, now) for before, now in changes]
            assert [line for line in lines if name not in line or "\n" in line] == []

    def _build(self, project: ScratchProject) -> DependencyKind:
        build = Host((), {}).registry.load("dependency", self.kind)
        kind = build(self.kind, DependencyContext(str(project.root), project.environ, FileStates()), self.options)
        assert isinstance(kind, DependencyKind)
        return kind

    def _states(self, project: ScratchProject) -> list[str]:
        return list(self._build(project).states(self.names))

    def _put_all(self, project: ScratchProject) -> None:
        for name, text in zip(self.names, _TEXTS, strict=True):
            self.put(project, name, text)
