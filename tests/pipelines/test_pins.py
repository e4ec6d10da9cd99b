"""Only a refresh replaces a pinned result."""

import shutil

import pytest

MODEL = """
    @asset(freshness=Manual)
    def model():
        return "approved " + os.urandom(20_000).hex()

    @asset(inputs={"weights": model}, env=["DAY"])
    def forecast(weights):
        return weights[:20]
"""
UNPINNED = MODEL.replace("freshness=Manual", "")


@pytest.mark.parametrize("target", ["model", "forecast"])
def test_a_lost_pin_is_an_error_until_it_is_refreshed(project, target):
    project.pipeline(MODEL)
    project.get("model")
    shutil.rmtree(project.root / ".barca/artifacts")
    for flags in ((), ("--dry-run",)):
        assert "barca get model --refresh model" in project.error("get", target, *flags, code=3)
    assert "pinned result is lost" in project.barca("status").by_name["model"]["cache"]["detail"]
    assert "model" in project.get(target, "--refresh", "model").ran


def test_a_pin_on_a_remote_that_is_down_is_there_when_it_is_back(new_project, tmp_path):
    remote, (team, mine) = tmp_path / "remote", map(new_project, "ab")
    for each in (team, mine):
        each.pipeline(MODEL)
        each.write("barca.toml", f'[remote]\nuri = "{remote}"')
    approved = team.get("forecast").value
    assert mine.get("forecast").ran == []
    away = remote.rename(tmp_path / "away")
    remote.touch()
    assert "remote" in mine.error("get", "forecast", env={"DAY": "2"}, code=3)
    remote.unlink()
    away.rename(remote)
    assert mine.get("forecast", env={"DAY": "2"}).value == approved


@pytest.mark.parametrize("there", ["an edit", "a refresh", "a move"])
def test_a_pin_outlasts_a_branch_where_the_asset_is_not_manual(project, there):
    project.pipeline(MODEL)
    approved = project.get("model").value
    project.pipeline(UNPINNED if there == "a refresh" else UNPINNED.replace("approved", "experiment"))
    assert project.get("model", *["--refresh", "model"] * (there == "a refresh")).value != approved
    project.barca("gc", "--max-size", "0")
    (project.root / "p.py").unlink()
    project.pipeline(MODEL, "moved.py" if there == "a move" else "p.py")
    assert project.barca("status").by_name["model"]["cache"]["detail"] == "pinned"
    assert project.get("model").value == approved
    refreshed = project.get("model", "--refresh", "model").value
    assert project.get("model").value == refreshed != approved


def test_refreshing_one_key_leaves_the_others_behind(project):
    project.pipeline('@asset(partitions={"k": partitions([1, 2, 3])}, freshness=Manual)\ndef model(k): return "old"')
    project.get("model")
    project.replace("p.py", "old", "new")
    project.get("model", "--refresh", "model", "--partition", "k=2")
    model = project.barca("status", "--problems").by_name["model"]
    assert model["partitions"]["behind_keys"] == ["k=1", "k=3"] and "2 of 3 keys" in model["cache"]["detail"]
    project.get("model", "--refresh", "model", "--partition", "k=1,3")
    assert project.barca("status", "--problems").by_name == {}


def test_old_periods_stay_pinned_past_a_branch_without_pin_after(project):
    text = '@asset(partitions={"day": daily("2025-01-01", "2025-01-02")}%s)\ndef sales(day): return "%s"'
    project.pipeline(text % (", pin_after=1", "approved"))
    approved = project.get("sales").value
    project.pipeline(text % ("", "experiment"))
    assert project.get("sales").value != approved
    project.pipeline(text % (", pin_after=1", "edited"))
    assert project.get("sales").value == {**approved, "day=2025-01-02": "edited"}
