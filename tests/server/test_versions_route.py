"""`versions`, `--at`, `why`, `diff`, `tag` and `accept` through a server."""

import pytest
from serving import Served

import barca


@pytest.fixture(scope="module")
def served(lasting_project):
    lasting_project.pipeline("""
        @asset(partitions={"n": partitions([1, 2])})
        def score(n):
            return {"auc": n * param("rate", 0.25)}

        @asset
        def paid():
            return ("answer", 1)

        @check(paid)
        def is_long(paid):
            return len(paid) > param("least", 0)
    """)
    lasting_project.get("score", "--set", "rate=0.5")
    lasting_project.get("score")
    server = Served(lasting_project)
    yield server
    server.stop()


@pytest.mark.parametrize(
    "line", ["versions score --partition n=2", "diff score --pretty", "diff score nope", "why score"]
)
def test_a_command_prints_as_it_does_locally(served, line):
    remote, local = (served.project.barca(*line.split(), *where, code=None) for where in (["--server", served.url], []))
    assert (remote.code, remote.stdout, remote.stderr) == (local.code, local.stdout, local.stderr)


def test_a_version_is_tagged_and_fetched(served, tmp_path, monkeypatch):
    project, there = served.project, ("--server", served.url)
    first = served.get("/versions/score")["versions"][-1]["run_id"]
    assert len(project.barca("tag", "score", "best", "--at", first, *there).json["versions"]) == 2
    assert project.get("score", "--at", "best", "--partition", "n=1", *there).value == {"n=1": {"auc": 0.5}}
    assert served.get("/why/score", at="best")["since"] == ["rate 0.5 → 0.25"]
    monkeypatch.chdir(tmp_path)
    assert barca.get("score", at="best", server=served.url) == {"n=1": {"auc": 0.5}, "n=2": {"auc": 1.0}}
    assert served.http.post("/tag", json={"target": "score", "name": "best", "delete": True}).json()["deleted"]
    assert served.http.post("/lookup", json={"targets": ["score"], "at": "best"}).status_code == 404
    assert served.get("/diff/score", 400, ref="other.py")["error"].startswith("'other.py' is no run")


def test_a_change_is_accepted(served):
    project = served.project
    project.get("paid")
    project.replace("p.py", '("answer", 1)', '("answer", 2 - 1)')
    assert project.barca("accept", "paid+", "--server", served.url).json["accepted"] == 1
    assert served.get("/runs")["runs"][0]["triggered_by"] == "client"
    assert project.get("paid").steps == 0


def test_a_failed_check_of_a_command_line_run_keeps_its_kind(served):
    failed = served.project.barca("get", "paid", "--set", "least=9", code=1)
    envelope = served.get(f"/runs/{failed.json['run_id']}")["outcome"]["envelope"]
    assert envelope["kind"] == failed.envelope["kind"] == "check_failed"
