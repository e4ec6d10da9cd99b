"""The core needs no plugin to start, and says which one is missing when it does need one."""

import shutil

import pytest

from barca_core.host.entry_points import entry_points

BUILT_IN = [point.name for point in entry_points() if point.distribution.startswith("barca-core ")]
# What `get` says without a plugin that it can't do without.
NEEDED = {"commands": "command 'get'", "treesitter": "parser", "local": "store 'local'", "pool": "executor 'pool'"}


@pytest.mark.parametrize("plugin", BUILT_IN)
def test_a_plain_pipeline_runs_or_the_error_names_what_is_missing(project, install, plugin):
    project.write("barca.toml", f'[plugins]\ndisable = ["{plugin}"]')
    if plugin in NEEDED:
        message = project.error("get", "total").lower()
        assert f"no {NEEDED[plugin]}" in message
        assert "disable" in message
    else:
        assert project.get("total").value == 3


def test_with_none_at_all_there_is_still_help_and_a_clear_error(project, install):
    project.write("barca.toml", f"[plugins]\ndisable = {BUILT_IN}")
    assert "Usage" in project.barca("--help").stdout
    assert "disable" in project.error("get")


def test_with_only_the_needed_ones_and_a_format_a_pipeline_runs(project, install):
    project.write("barca.toml", f"[plugins]\ndisable = {sorted(set(BUILT_IN) - {*NEEDED, 'pickle'})}")
    assert project.get("total").value == 3
    project.replace("barca.toml", "[plugins]\ndisable = [", "[plugins]\ndisable = ['pickle', ")
    shutil.rmtree(project.root / ".barca")
    assert "serializer" in project.error("get", "total", code=1)
