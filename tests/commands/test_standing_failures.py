"""A failure stays in `status` until its own key succeeds, and a mistake marks only the nodes that it stops."""

import pytest

KEYED = """
    @asset(partitions={"k": partitions(["a", "b", "c", "d"])}, track_reads=False)
    def sales(k):
        if os.path.exists(f"{k}.down"):
            raise ValueError(f"no figures for {k}")
"""
RATES = """
    @asset(track_reads=False{})
    def rates():
        assert not os.path.exists("down"), "the service is down"
        return 1
"""


def problems(project):
    return project.barca("status", "--problems").by_name


def test_each_key_keeps_its_failure_until_it_succeeds_or_is_no_longer_a_key(project):
    project.pipeline(KEYED)
    for key in "abc":
        project.write(f"{key}.down", "")
    project.get("sales", code=1)
    (project.root / "a.down").unlink()
    project.get("sales", "--partition", "k=a")
    sales = problems(project)["sales"]
    assert (sales["partitions"]["failed"], sales["partitions"]["failed_keys"]) == (2, ["k=b", "k=c"])
    assert (sales["cache"]["reason"], sales["last_materialization"]["status"]) == ("failed", "failed")
    assert "2/4 keys, 2 failed" in project.barca("status", "--pretty").stdout
    project.replace("p.py", '"b", "c", ', "")
    project.get("sales")
    assert problems(project) == {}


@pytest.mark.parametrize("freshness", ["", ", freshness=Manual"])
def test_a_failed_refresh_outlasts_gets_of_the_earlier_result(project, freshness):
    project.pipeline(RATES.format(freshness))
    project.get("rates")
    project.write("down", "")
    run_id = project.get("rates", "--refresh", "rates", code=1).json["run_id"]
    assert project.get("rates").ran == []
    rates = problems(project)["rates"]
    assert (rates["cache"]["state"], rates["last_materialization"]["run_id"]) == ("cached", run_id)
    assert "failed: AssertionError: the service is down" in project.barca("status", "--pretty").stdout
    (project.root / "down").unlink()
    project.get("rates", "--refresh", "rates")
    assert problems(project) == {}


def test_a_run_with_an_earlier_clock_keeps_the_failures_of_later_keys(project):
    project.pipeline('@asset(partitions={"day": daily("2025-01-01", "2025-01-03")})\ndef ratio(day): 1 / (3 - day.day)')
    project.get("ratio", code=1)
    project.get("ratio", "--as-of", "2025-01-03")
    assert problems(project)["ratio"]["partitions"]["failed_keys"] == ["day=2025-01-03"]


def test_going_back_to_code_that_has_a_result_ends_a_failure(project):
    project.pipeline(RATES.format(""))
    project.get("rates")
    project.replace("p.py", "return 1", "return 1 / 0")
    project.get("rates", code=1)
    project.replace("p.py", "return 1 / 0", "return 1")
    assert problems(project) == {}


def test_a_mended_node_says_that_its_code_has_changed(project):
    project.pipeline("@asset\ndef ratio(): return 1 / 0")
    project.get("ratio", code=1)
    assert not problems(project)["ratio"]["last_materialization"]["code_changed"]
    project.replace("p.py", "/ 0", "/ 2")
    ratio = problems(project)["ratio"]
    assert ratio["last_materialization"]["code_changed"]
    assert (ratio["cache"]["state"], ratio["cache"]["detail"]) == ("never_run", "its code has changed since it failed")


def test_a_sink_that_failed_is_a_problem_until_it_is_written(project):
    project.pipeline('@asset\n@sink("out/rows.json")\ndef rows(): return [1]')
    project.write("out", "in the way")
    project.get("rows", code=1)
    project.get("rows", "--no-sinks")
    assert "sink" in problems(project)["rows"]["last_materialization"]["error"]
    (project.root / "out").unlink()
    project.get("rows")
    assert problems(project) == {}


def test_why_lists_every_reason(project):
    project.write("data.txt", "1")
    project.pipeline("""
        @asset
        def base(): return 1
        @asset(inputs={"base": base})
        def total(base): return base + int(open("data.txt").read())
    """)
    project.get("total")
    project.write("data.txt", "22")
    project.replace("p.py", "return 1", "return 2")
    project.replace("p.py", "base + int", "base - int")
    code, above, read = project.barca("why", "total").json["chain"][0]["reasons"]
    assert (code, above) == ("p.py:total changed", "base is stale") and "data.txt" in read


def test_a_mistake_in_keys_or_in_a_file_marks_only_the_nodes_that_need_it(project):
    project.pipeline("@asset\ndef fine(): return 1")
    project.pipeline("@asset(partitions={'k': partitions(os.lisdir('.'))})\ndef typo(k): ...", "typo.py")
    project.pipeline("@asset\ndef raw(: ...", "raw.py")
    project.pipeline("from raw import raw\n@asset(inputs={'raw': raw})\ndef below(raw): ...", "below.py")
    project.get("fine")
    done = project.barca("status")
    reasons = {name: node["cache"]["reason"] for name, node in done.by_name.items()}
    assert reasons == {"fine": "materialized", "typo": "blocked", "raw": "blocked", "below": "blocked"}
    assert "lisdir" in done.by_name["typo"]["cache"]["detail"]
    assert done.by_name["below"]["cache"]["detail"].startswith("raw.py:6")
    assert done.by_name["below"]["inputs"] == ["raw.py:raw"]
    assert [warning["kind"] for warning in done.json["warnings"]] == ["broken_file", "broken_node"]
    assert "lisdir" in project.error("get", "typo", "--dry-run")
