"""What the `tracking` part of every library plugin must do. Its plugin has to be installed.

class TestMine(TrackingSuite):
    library = "mine"
    imports = "import mine"
    reads = ["mine.load('data.bin')"]

    def put(self, project, version):
        project.write("data.bin", str(version))
"""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import pytest

from barca_core.host.plugins import Host
from barca_core.model.providers import Provider
from barca_core.testing.projects import ScratchProject


class TrackingSuite:
    """The tests that a library's `tracking` part must pass. They run real pipelines, and compare with plain Python."""

    # The provider's name, and the statements at the top of a pipeline that uses the library.
    library: ClassVar[str]
    imports: ClassVar[str]
    # Expressions that read what `put` has put in place, each in another way. Their values must be JSON.
    reads: ClassVar[Sequence[str]] = ()
    # By a path under the root, statements that write that file.
    writes: ClassVar[dict[str, str]] = {}

    def put(self, project: ScratchProject, version: int) -> None:
        """Create or change all that `reads` read, so that each gives another value for version 1 than for 2."""
        raise NotImplementedError

    @pytest.fixture
    def scratch(self, tmp_path: Path) -> ScratchProject:
        project = ScratchProject(tmp_path)
        # Or the kernel would see the files that the plugin misses, on Linux only.
        project.environ["BARCA_KERNEL_TRACKING"] = "false"
        return project

    @pytest.fixture
    def provider(self) -> Provider:
        return Host((), {}).registry.entry("library", self.library).provider

    def test_it_imports_none_of_the_modules_that_it_patches(self, scratch: ScratchProject, provider: Provider) -> None:
        top = f"import sys\nfrom {provider.target}.tracking import TRACKING"
        patched, imported = scratch.evaluate(top, "[list(TRACKING.patches), list(sys.modules)]")
        assert {module.partition(".")[0] for module in patched} <= set(provider.claims)
        assert set(imported).isdisjoint((*patched, *provider.claims))

    def test_a_change_reruns_the_steps_that_read_it_and_no_other(self, scratch: ScratchProject) -> None:
        if not self.reads:
            pytest.skip("it names no reads")
        # Each is made twice, since a library may answer the second from its memory.
        reads = {f"read_{n}_{turn}": read for n, read in enumerate(self.reads) for turn in ("first", "again")}
        bodies = {name: f"return {name!r} and {read}" for name, read in reads.items()}
        scratch.pipeline("reading", self.imports, {**bodies, "bystander": "return 0"})
        entries = ", ".join(f"{name!r}: {read}" for name, read in reads.items())
        earlier: dict[str, object] = {}
        for version in (1, 2):
            self.put(scratch, version)
            plain = scratch.evaluate(self.imports, f"{{{entries}}}")
            assert not [name for name in earlier if earlier[name] == plain[name]], "`put` must change each value"
            outcome = scratch.get(*reads, "bystander")
            assert outcome.values == {**plain, "bystander": 0}, "a step's value differs from plain Python's"
            assert ("bystander" in outcome.reasons) == (version == 1)
            assert scratch.get(*reads, "bystander").reasons == {}, "a second get ran something"
            earlier = plain

    def test_a_step_runs_again_when_its_file_is_gone(self, scratch: ScratchProject) -> None:
        if not self.writes:
            pytest.skip("it names no writes")
        bodies = {f"write_{number}": body for number, body in enumerate(self.writes.values())}
        scratch.pipeline("writing", self.imports, bodies)
        scratch.get(*bodies)
        assert scratch.get(*bodies).reasons == {}, "a second get ran something"
        for path in self.writes:
            (scratch.root / path).unlink()
        scratch.get(*bodies)
        assert [path for path in self.writes if not (scratch.root / path).exists()] == []
