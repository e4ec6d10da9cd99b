"""The suites for libraries and dependencies must fail a plugin that would let a wrong result through."""

import pytest

from barca_core.plugin.dependencies import DependencyKind
from barca_core.plugin.state import LibraryState
from barca_core.testing.dependencies import DependencySuite
from barca_core.testing.projects import ScratchProject
from barca_core.testing.state import StateSuite
from barca_core.testing.tracking import TrackingSuite


def test_a_read_that_no_plugin_names(tmp_path):
    class Suite(TrackingSuite):
        imports = "import dotenv"
        reads = ["dotenv.dotenv_values('settings.env')['URL']"]

        def put(self, project, version):
            project.write("settings.env", "URL=${SHOP_HOST}")
            project.environ["SHOP_HOST"] = str(version)

    project = ScratchProject(tmp_path)
    project.write("barca.toml", '[plugins]\ndisable = ["dotenv"]')
    with pytest.raises(AssertionError, match="differs from plain Python's"):
        Suite().test_a_change_reruns_the_steps_that_read_it_and_no_other(project)


def test_a_setting_that_the_plugin_does_not_compare(install, tmp_path):
    class Suite(StateSuite):
        imports = "import decimal"
        changes = ["decimal.getcontext().prec = 3"]

    site = install("careless", "@hookimpl\ndef barca_libraries(): return [Provider('dec', 'parts', ('decimal',))]")
    (site / "parts").mkdir()
    (site / "parts/state.py").write_text(
        "from barca_core.plugin.state import LibraryState\nSTATE = LibraryState()\nSTATE.vouched = True"
    )
    project = ScratchProject(tmp_path / "scratch")
    project.environ["PYTHONPATH"] = str(site)
    with pytest.raises(AssertionError, match="reached the next step"):
        Suite().test_a_process_goes_on_only_after_a_harmless_step(project, LibraryState())


def test_a_kind_that_remembers_a_state(tmp_path):
    things = {}

    class Remembering(DependencyKind):
        def states(self, names):
            return [self.options.setdefault(name, things.get(name) or "missing") for name in names]

    class Suite(DependencySuite):
        def put(self, project, name, text):
            things[name] = text

        def _build(self, project):
            return Remembering("thing", None, {})

    with pytest.raises(AssertionError):
        Suite().test_one_instance_sees_a_thing_appear_change_and_go(ScratchProject(tmp_path))
