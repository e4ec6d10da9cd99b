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
