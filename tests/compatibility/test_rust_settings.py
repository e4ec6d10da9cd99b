import pytest

from barca_core.model.errors import UsageError
from barca_core.project.settings import read_settings, variable_warnings


@pytest.fixture(autouse=True)
def one_asset(project):
    project.pipeline("@asset()\ndef total(): return 1")


@pytest.mark.parametrize("key", ["artifacts_uri", "state", "state_uri", "push_retries"])
def test_a_key_that_only_the_rust_barca_has_is_refused(project, key):
    project.write("barca.toml", f'[remote]\n{key} = "x"')
    with pytest.raises(UsageError, match=f"barca.toml:2: 'remote.{key}' is a setting of the Rust barca"):
        read_settings(str(project.root), {})


def test_a_variable_that_only_the_rust_barca_has_is_refused_with_what_replaces_it(project):
    assert "BARCA_REMOTE_URI" in project.error("get", env={"BARCA_ARTIFACT_URI": "store"})
    assert not (project.root / ".barca").exists()


def test_an_unknown_variable_gets_one_warning_with_the_nearest(project):
    done = project.get(env={"BARCA_POOLSIZE": "2"})
    [line] = [line for line in done.stderr.splitlines() if "BARCA_POOLSIZE" in line]
    assert (done.value, line.endswith("Did you mean BARCA_POOL_SIZE?")) == (1, True)
    [far] = variable_warnings({"BARCA_XYZZY": "1"})
    assert "Did you mean" not in far


def test_known_and_empty_variables_get_no_warning():
    names = ["ENV", "SERVER", "SERVER_TOKEN", "REMOTE", "REMOTE_URI", "REMOTE_SIGNING_KEY", "EXECUTOR"]
    assert not list(variable_warnings({"BARCA_STATE": "", **{f"BARCA_{name}": "x" for name in names}}))


def test_transfers_are_set_by_variables_too(project):
    settings = read_settings(str(project.root), {"BARCA_TRANSFER_CONCURRENCY": "9", "BARCA_TRANSFER_TIMEOUT": "1.5"})
    assert (settings.transfer_concurrency, settings.transfer_timeout) == (9, 1.5)
    with pytest.raises(UsageError, match="BARCA_TRANSFER_TIMEOUT"):
        read_settings(str(project.root), {"BARCA_TRANSFER_TIMEOUT": "soon"})


def test_list_and_plan_need_no_environment_where_get_does(project):
    project.write("barca.toml", "require_env = true")
    assert (project.barca("plan").json["total_steps"], project.barca("list").json["total"]) == (1, 1)
    assert "--env" in project.error("get")


def test_no_cascade_is_accepted_with_refresh_all(project):
    project.get()
    assert project.get("--refresh-all", "--no-cascade").steps == 1


def test_a_batch_size_with_nothing_to_batch_is_a_warning(project):
    for extra in (["--dry-run"], []):
        assert [each["kind"] for each in project.barca("get", "--batch", "2", *extra).json["warnings"]] == [
            "unused_batch"
        ]


def test_a_mistyped_folder_gets_the_nearest_beside_it(project):
    project.pipeline("@asset()\ndef other(): return 1", "pipelines/q.py")
    assert "Did you mean 'pipelines'?" in project.error("list", "pipelins/")
