"""When a sink is left alone, and when a dataset keeps keys that are gone."""

import os
import shutil
import subprocess
import sys

import pytest
from serving import Served

ORDERS = """
    @asset()
    @sink("out/orders.json")
    def orders():
        return os.environ.get("SOURCE", "real")
"""
DAYS = """
    @asset(partitions={"day": partitions(os.environ["DAYS"].split())})
    @sink("lake/")
    def orders(day):
        return [{"x": 1}]
"""
DEV = {"BARCA_ENV": "dev", "SOURCE": "sample"}


def warnings(done):
    return [warning["kind"] for warning in done.json["warnings"]]


def actions(done):
    return {sink["path"]: sink["action"] for step in done.json["steps"] for sink in step.get("sinks", ())}


def test_a_path_names_its_environment_and_a_brace_is_written_twice(project):
    project.pipeline(ORDERS.replace("out/", "{{out}}/{env}/"))
    assert warnings(project.get()) == warnings(project.get(env=DEV)) == []
    assert [project.read(f"{{out}}/{env}/orders.json") for env in ("default", "dev")] == ['"real"', '"sample"']
    assert actions(project.get("--dry-run", env=DEV)) == {"{out}/dev/orders.json": "current"}


@pytest.mark.parametrize("part", ["{lake}", "{}", "{", "}", "{env.upper}", "{env!r}"])
def test_anything_else_in_braces_is_a_usage_error(project, part):
    project.pipeline(ORDERS.replace("out/", f"{part}/"))
    message = project.error("get")
    assert "p.py:6" in message and f"'{part}'" in message and "{env}" in message


def test_another_environment_writes_a_sink_only_by_taking_it_over(project):
    project.pipeline(ORDERS)
    project.get()
    # The same file, however it is spelled.
    project.replace("p.py", "out/", f"file://{project.root}/./out/")
    forecast = project.get("--dry-run", env=DEV)
    assert (list(actions(forecast).values()), warnings(forecast)) == (["skip"], ["sink_skipped"])
    assert list(actions(project.get("--dry-run", "--sinks", env=DEV)).values()) == ["write"]
    [warning] = project.get(env=DEV).json["warnings"]
    assert "'default'" in warning["message"] and "--sinks" in warning["message"]
    assert project.read("out/orders.json") == '"real"'

    assert warnings(project.get("--sinks", env=DEV)) == []
    assert warnings(project.get()) == ["sink_skipped"]
    assert warnings(project.get(env=DEV | {"SOURCE": "larger"})) == []
    assert project.read("out/orders.json") == '"larger"'


def test_a_sink_from_before_owners_were_recorded_is_guarded_too(project):
    project.pipeline(ORDERS)
    project.get(env=DEV)
    project.get("--sinks", "--env", "prod")
    shutil.rmtree(project.root / ".barca/sinks")
    assert warnings(project.get(env=DEV)) == warnings(project.get()) == ["sink_skipped"]
    assert warnings(project.get("--env", "prod", env={"SOURCE": "newer"})) == []
    assert project.read("out/orders.json") == '"newer"'


def test_a_read_only_remote_stops_sinks_that_are_urls(project, tmp_path):
    project.pipeline(ORDERS.replace("def ", f'@sink("local://{tmp_path}/shared.json")\n    def '))
    project.env |= {"BARCA_REMOTE_URI": str(tmp_path / "remote"), "BARCA_REMOTE_READ_ONLY": "1"}
    (tmp_path / "remote").mkdir()
    assert warnings(project.get()) == ["sink_skipped"]
    assert (project.root / "out/orders.json").exists() and not (tmp_path / "shared.json").exists()
    project.get("--sinks")
    assert (tmp_path / "shared.json").read_text() == '"real"'


def test_no_sinks_writes_and_claims_none(project):
    project.pipeline(ORDERS)
    assert actions(project.get("--no-sinks", "--dry-run")) == {"out/orders.json": "skip"}
    assert warnings(project.get("--no-sinks", env=DEV)) == []
    script = "import barca, os; barca.get('orders', sinks=False); assert not os.path.exists('out')"
    subprocess.run([sys.executable, "-c", script], cwd=project.root, env=project.env, check=True)
    assert (project.get().steps, project.read("out/orders.json")) == (0, '"real"')
    assert "contradict" in project.error("get", "--sinks", "--no-sinks")


def test_a_dataset_keeps_most_of_its_keys_until_it_is_told_to_drop_them(project):
    def get(days, *flags):
        done = project.get(*flags, env={"DAYS": days})
        return warnings(done), "".join(sorted(name[4:] for name in os.listdir(project.root / "lake") if "=" in name))

    project.pipeline(DAYS)
    assert get("a b c d e f") == ([], "abcdef")
    assert get("a b c", "--dry-run") == (["sink_removed"], "abcdef")
    assert get("a b c") == (["sink_removed"], "abc")
    assert get("a b c") == ([], "abc")
    # New keys don't make up for the loss.
    assert get("a w x y z") == (["sink_kept"], "abcwxyz")
    assert get("a w x y z", "--sinks") == (["sink_removed"], "awxyz")
    # Nor does it matter that another checkout wrote them.
    shutil.rmtree(project.root / ".barca")
    assert get("a") == get("a") == get("a", "--dry-run") == (["sink_kept"], "awxyz")
    assert get("a", "--sinks") == (["sink_removed"], "a")
    assert get("b") == (["sink_removed"], "b")


def test_a_dataset_loses_the_folders_of_a_former_dimension(project):
    project.env["DAYS"] = "a b c"
    project.pipeline(DAYS)
    project.get()
    project.pipeline(DAYS.replace("day", "shop"))
    assert warnings(project.get()) == []
    assert sorted(os.listdir(project.root / "lake")) == ["_barca_sink.json", "shop=a", "shop=b", "shop=c"]


def test_a_run_on_a_server_takes_both_flags(project):
    project.pipeline(ORDERS)
    project.get(env=DEV)
    served = Served(project)
    try:
        assert warnings(project.get("orders", "--server", served.url)) == ["sink_skipped"]
        assert warnings(project.get("orders", "--server", served.url, "--no-sinks")) == []
        assert project.read("out/orders.json") == '"sample"'
        project.get("orders", "--server", served.url, "--sinks")
        assert project.read("out/orders.json") == '"real"'
    finally:
        served.stop()
