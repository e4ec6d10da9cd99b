"""What the `state` part of every library plugin must do. Its plugin has to be installed.

class TestMine(StateSuite):
    library = "mine"
    imports = "import mine"
    harmless = ["mine.add(1, 2)"]
    changes = ["mine.options.digits = 3"]
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pytest

from barca_core.host.plugins import Host
from barca_core.plugin.state import UNKNOWN, LibraryState
from barca_core.testing.projects import ScratchProject


class GeneratorUse(NamedTuple):
    """How a module comes by a generator of random numbers, with a seed and without, and how a step draws from it."""

    seeded: str
    unseeded: str
    # An expression whose value is JSON, and is never the same twice by chance.
    draw: str


class StateSuite:
    """The tests that a library's `state` part must pass. All code is given as text, since it runs in real pipelines."""

    # The provider's name, and the statements at the top of a pipeline that uses the library.
    library: ClassVar[str]
    imports: ClassVar[str]
    # Statements that leave nothing behind, if the plugin vouches for the library, and some that do leave something.
    harmless: ClassVar[Sequence[str]] = ()
    changes: ClassVar[Sequence[str]] = ()
    # By an expression for an object that `content` knows, a statement that changes `value`, which is that object.
    values: ClassVar[dict[str, str]] = {}
    generators: ClassVar[Sequence[GeneratorUse]] = ()

    @pytest.fixture
    def scratch(self, tmp_path: Path) -> ScratchProject:
        return ScratchProject(tmp_path)

    @pytest.fixture
    def state(self) -> LibraryState:
        part = Host((), {}).registry.library_part(self.library, "state")
        assert part and isinstance(part.STATE, LibraryState)
        return part.STATE

    def test_it_claims_to_know_no_object_of_another_library(self, state: LibraryState) -> None:
        assert state.content(object()) is UNKNOWN

    def test_content_differs_once_an_object_is_changed(self, state: LibraryState) -> None:
        for expression, change in self.values.items():
            scope: dict[str, Any] = {}
            exec(f"{self.imports}\nvalue = {expression}", scope)
            before = state.content(scope["value"])
            assert before is not UNKNOWN and state.content(scope["value"]) == before, expression
            exec(change, scope)
            assert state.content(scope["value"]) != before, change

    def test_a_process_goes_on_only_after_a_harmless_step(self, scratch: ScratchProject, state: LibraryState) -> None:
        statements = [*self.harmless, *self.changes]
        if not statements:
            pytest.skip("it names no statements")
        # One chain, in which each statement's step is followed by one that only says where it ran.
        bodies: dict[str, str] = {}
        for number, statement in enumerate(statements):
            bodies |= {f"use_{number}": f"{statement}\nreturn os.getpid()", f"next_{number}": "return os.getpid()"}
        names = list(bodies)
        inputs = {name: f"inputs={{'above': {above}}}" for above, name in pairwise(names)}
        scratch.pipeline("using", f"import os\n{self.imports}", bodies, inputs)
        pids = scratch.get(*names).values
        shared = [each for number, each in enumerate(statements) if pids[f"use_{number}"] == pids[f"next_{number}"]]
        assert [each for each in shared if each in self.changes] == [], "these changes reached the next step"
        assert shared == list(self.harmless if state.vouched else ()), "a harmless step ended its process"

    def test_keys_draw_the_same_numbers_only_from_a_seeded_generator(self, scratch: ScratchProject) -> None:
        keys = {"draws": "partitions={'key': partitions([1, 2, 3])}"}
        for use in self.generators:
            scratch.pipeline("drawing", f"{self.imports}\n{use.seeded}", {"draws": f"return {use.draw}"}, keys)
            first = scratch.evaluate(f"{self.imports}\n{use.seeded}", use.draw)
            assert list(scratch.get("draws").values["draws"].values()) == [first] * 3, use
            scratch.pipeline("drawing", f"{self.imports}\n{use.unseeded}", {"draws": f"return {use.draw}"}, keys)
            assert len(set(map(repr, scratch.get("draws").values["draws"].values()))) == 3, use
