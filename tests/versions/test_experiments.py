"""Versions that differ in their parameters."""

import pytest


@pytest.fixture
def tuned(project):
    project.pipeline("""
        @asset
        def model():
            return param("train.lr", 0.1)

        @asset(inputs={"model": model})
        def score(model):
            import numpy

            return {"auc": numpy.float64(model * 2)}
    """)
    project.get("score")
    return project


def test_an_experiment_is_a_version_that_can_be_promoted_and_is_not_current(tuned):
    run_id = tuned.get("score", "--set", "train.lr=0.25").json["run_id"]
    listed = tuned.barca("versions", "score").json["versions"]
    assert [(each["upstream_params"], each["metrics"], each["current"]) for each in listed] == [
        ({"train.lr": 0.25}, {"auc": 0.5}, False),
        ({"train.lr": 0.1}, {"auc": 0.2}, True),
    ]
    assert tuned.barca("versions", "model").json["versions"][0]["params"] == {"train.lr": 0.25}
    assert tuned.barca("diff", "model", run_id).json["causes"] == ["train.lr 0.25 → 0.1"]
    assert tuned.barca("diff", "score", run_id).json["causes"][1:] == ["train.lr 0.25 → 0.1, upstream"]
    assert "train.lr = 0.25" in tuned.barca("why", "model", "--at", run_id, "--pretty").stdout
    tuned.barca("tag", "model", "best", "--at", run_id)
    assert (tuned.get("model", "--at", "best").value, tuned.get("model").value) == (0.25, 0.1)


def test_accept_takes_the_plain_result_and_adds_the_parameters_of_the_new_code(tuned):
    tuned.get("score", "--set", "train.lr=0.25")
    tuned.replace("p.py", "0.1)", '0.1) * param("scale", 1)')
    tuned.barca("accept", "model")
    done = tuned.get("score")
    assert (done.value, done.steps) == ({"auc": 0.2}, 0)
    tuned.write("barca.toml", "[params]\nscale = 10")
    assert tuned.get("score").value == {"auc": 2}


def test_history_has_the_values_that_were_set(tuned):
    run_id = tuned.get("score", "--set", "train={lr = 0.25}").json["run_id"]
    assert [run["params"] for run in tuned.barca("history").json["runs"]] == [{"train.lr": 0.25}, {}]
    for words in ([], [run_id]):
        assert "get score --set train.lr=0.25" in tuned.barca("history", *words, "--pretty").stdout


def test_history_masks_a_credential_that_was_set(tuned):
    tuned.write("barca.toml", '[params]\nurl = ""')
    tuned.write(".env", "API_TOKEN=0123456789")
    tuned.get("score", "--set", "url=/data?t=0123456789")
    assert tuned.barca("history").json["runs"][0]["params"] == {"url": "/data?t=***"}


def test_versions_with_files_have_metrics_and_are_compared_file_by_file(project):
    project.pipeline("""
        @asset
        def model():
            size, folder = param("size", 1), output_dir()
            (folder / "shards").mkdir()
            for name, text in {"same": "x", "weights": str(size), f"shards/é{size}": ""}.items():
                (folder / name).write_text(text)
            return {"folder": folder, "last": str(folder / f"shards/é{size}"), "auc": size / 4}
    """)
    project.get("model")
    run_id = project.get("model", "--set", "size=2").json["run_id"]
    assert [each["metrics"]["auc"] for each in project.barca("versions", "model").json["versions"]] == [0.5, 0.25]
    assert project.barca("diff", "model", run_id).json["value"] == {
        "equal": False,
        "files_added": ["shards/é1"],
        "files_removed": ["shards/é2"],
        "files_changed": ["weights"],
        "changed": {"last": ["shards/é2", "shards/é1"], "auc": [0.5, 0.25]},
    }
    assert "file changed: weights" in project.barca("diff", "model", run_id, "--pretty").stdout
