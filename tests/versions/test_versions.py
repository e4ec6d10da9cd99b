"""`versions`, `--at`, `diff` and time estimates."""

import subprocess

import pytest

SCORE = """
    @asset
    def rate():
        return float(Path("rate.txt").read_text())

    @asset(inputs={"rate": rate})
    def score(rate):
        return {"auc": rate * 2, "name": "first"}
"""


@pytest.fixture
def scored(project):
    project.pipeline(SCORE)
    project.write("rate.txt", "1")
    return project


def versions(project, *words):
    return project.barca("versions", *words).json["versions"]


def test_each_run_gives_back_what_it_served_and_the_current_result_stays(scored):
    assert versions(scored, "score") == []
    served = {}
    for rate in (1, 1, 2, 1, 1, 3):
        scored.write("rate.txt", str(rate))
        served[scored.get("score").json["run_id"]] = rate * 2
    for run_id, auc in served.items():
        done = scored.get("score", "--at", run_id)
        assert (done.value["auc"], done.steps) == (auc, 0)
    listed = versions(scored, "score")
    assert [(each["metrics"], each["current"]) for each in listed] == [({"auc": n}, n == 6) for n in (6, 4, 2)]
    assert [each["run_id"] for each in listed] == [list(served)[place] for place in (5, 2, 0)]
    assert scored.get("score", "--at", listed[1]["run_hash"][:8]).value["auc"] == 4
    assert versions(scored, "rate")[0]["metrics"] == {"value": 3}
    assert scored.get("score").steps == 0


def test_mistaken_references(scored):
    run_id = scored.get("rate").json["run_id"]
    assert "no record of serving 'score'" in scored.error("get", "score", "--at", run_id)
    assert "no run, tag or run hash" in scored.error("get", "rate", "--at", "")
    assert "runs nothing" in scored.error("get", "rate", "--at", run_id, "--refresh", "rate")
    assert "only one version" in scored.error("diff", "rate")


def test_an_evicted_or_replaced_version_is_an_error(scored):
    first = scored.get("rate").json["run_id"]
    scored.write("rate.txt", "2")
    second = scored.get("rate").json["run_id"]
    scored.get("rate", "--refresh", "rate")
    assert "replaced by a refresh" in scored.error("get", "rate", "--at", second, code=3)
    scored.write("barca.toml", '[cache]\nmax_size = "1B"')
    scored.barca("gc")
    assert "evicted" in scored.error("get", "rate", "--at", first, code=3)


def test_diff_and_why_name_the_causes_even_after_a_gc(scored):
    first = scored.get("score").json["run_id"]
    scored.write("rate.txt", "2")
    scored.replace("p.py", '"first"', '"second"')
    scored.get("score")
    scored.barca("gc")
    found = scored.barca("diff", "score").json
    assert found["causes"] == ["p.py:score changed", "input rate changed"]
    assert found["value"] == {"equal": False, "changed": {"auc": [2, 4], "name": ["first", "second"]}}
    assert scored.barca("diff", "rate", first).json["causes"] == ["rate.txt changed"]
    assert scored.barca("diff", "score", first, first).json["value"]["equal"]
    assert '+    return {"auc": rate * 2, "name": "second"}' in scored.barca("diff", "score", "--pretty").stdout
    assert "Since then: rate.txt changed" in scored.barca("why", "rate", "--at", first, "--pretty").stdout


def test_tables_are_compared_as_bags_of_rows(project):
    project.pipeline("""
        import pandas as pd

        @asset
        def rows():
            return pd.DataFrame({"a": [1, 1, 2, 3], 'b "b': ["x", "x", None, "z"], "old": 0})
    """)
    first = project.get("rows").json["run_id"]
    project.replace("p.py", '"old"', '"new"')
    project.replace("p.py", '[1, 1, 2, 3], \'b "b\': ["x", "x", None, "z"]', '[2, 1, 4], \'b "b\': [None, "x", "z"]')
    project.get("rows")
    assert project.barca("diff", "rows", first).json["value"] == {
        "equal": False,
        "rows_added": 1,
        "rows_removed": 2,
        "columns_added": ["new"],
        "columns_removed": ["old"],
        "columns_retyped": [],
    }
    assert [each["metrics"] for each in versions(project, "rows")] == [{"rows": 3}, {"rows": 4}]


def test_keys_have_versions_of_their_own(project):
    project.pipeline("""
        @asset(partitions={"n": partitions(range(130))})
        def each(n):
            return int(Path("one.txt").read_text()) if n == 129 else n
    """)
    project.write("one.txt", "7")
    first = project.get("each")
    project.write("one.txt", "8")
    narrow = project.get("each", "--partition", "n=129").json["run_id"]
    assert project.get("each", "--at", first.json["run_id"]).value == first.value
    assert project.get("each", "--at", narrow).value == {"n=129": 8}
    assert [each["metrics"]["value"] for each in versions(project, "each", "--partition", "n=129")] == [8, 7]
    assert len(versions(project, "each")) == 131
    assert project.barca("diff", "each").json["value"]["keys"] == {"n=129": {"equal": False, "old": 7, "new": 8}}


def test_a_version_knows_its_commit_and_whether_its_code_was_edited(scored):
    def git(*words):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *words]
        return subprocess.run(command, cwd=scored.root.parent, check=True, capture_output=True, text=True).stdout

    for words in (("init",), ("add", "."), ("commit", "-m", "First"), ("pack-refs", "--all")):
        git(*words)
    scored.get("score")
    scored.replace("p.py", "* 2", "* 3")
    scored.get("score")
    commit = git("rev-parse", "HEAD").strip()
    assert [(each["git_commit"], each["git_dirty"]) for each in versions(scored, "score")] == [
        (commit, True),
        (commit, False),
    ]


def test_a_dry_run_estimates_from_earlier_durations(project):
    project.pipeline("""
        @asset(partitions={"n": partitions([1, 2])})
        def slow(n):
            time.sleep(0.2)
    """)
    assert project.barca("get", "--dry-run").json["estimated_seconds"] is None
    project.get("slow")
    assert project.barca("get", "--dry-run").json["estimated_seconds"] == 0
    took = project.barca("stats", "slow").json["avg_elapsed_seconds"]
    project.replace("p.py", "[1, 2]", "[1, 2, 3, 4, 5]")
    assert project.barca("get", "--dry-run").json["estimated_seconds"] == pytest.approx(3 * took, abs=0.01)
    assert "of work, by earlier runs" in project.barca("get", "--dry-run", "--pretty").stdout
