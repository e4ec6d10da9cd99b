import json

PIPELINE = """
    @asset(partitions={"k": partitions(["a", "b]"])})
    def each(k):
        print("key", k)
        return k

    @asset(inputs={"_": collect(each)}, retries=2)
    def each_bad(_):
        print("oh", file=sys.stderr)
        raise ValueError("boom")
"""


def lines(project, *arguments):
    return sorted(entry["line"] for entry in project.barca("logs", *arguments).json)


def test_history_is_newest_first_and_filters(project):
    project.pipeline(PIPELINE)
    first, second = project.get("p.py:each").json["run_id"], project.get("each_bad", code=1).json["run_id"]

    def found(*arguments):
        return [run["run_id"] for run in project.barca("history", *arguments).json["runs"]]

    assert found("--since", "1h") == [second, first]
    assert found("--status", "failed") == found("--limit", "1") == [second]
    assert found("--target", "each") == [first]
    assert found("--since", "2999-01-01") == found("--triggered-by", "api") == found("--env", "other") == []
    assert "24h" in project.error("history", "--since", "yesterday")

    detail = project.barca("history", second[:8]).json
    assert (detail["run"]["failed_node"], detail["run"]["steps_cached"]) == ("p.py:each_bad", 2)
    assert [(step["status"], step["attempts"], step["error"]) for step in detail["steps"]] == [
        ("failed", 2, "ValueError: boom")
    ]
    assert f"barca logs {second}" in project.barca("history", second, "--pretty").stdout
    assert "no run" in project.error("history", "nothing")


def test_stats_count_executions_and_not_cache_hits(project):
    project.pipeline(PIPELINE)
    assert project.barca("stats", "each").json["max_elapsed_seconds"] is None
    project.get("each")
    project.get("each")
    last = project.get("each", "--refresh-all", "--partition", "k=a").json["run_id"]
    stats = project.barca("stats", "each").json
    times = sorted(each["elapsed_seconds"] for each in stats["recent_runs"])
    assert (stats["total_runs"], stats["recent_runs"][0]["run_id"]) == (3, last)
    assert [stats[f"{name}_elapsed_seconds"] for name in ("median", "p95", "max")] == [times[1], times[2], times[2]]


def test_logs_filter_by_step_key_and_stream(project):
    project.pipeline(PIPELINE)
    project.get(code=1)
    assert lines(project, "--step", "each") == lines(project, "--stream", "stdout") == ["key a", "key b]"]
    assert lines(project, "--step", "p.py:each[k=b]]") == ["key b]"]
    assert project.barca("logs", "--step", "each_bad", "--pretty").stdout.endswith("ValueError: boom\n")
    assert "'each'" in project.error("logs", "--step", "eahc")
    assert "no run" in project.error("logs", "nothing")


def test_a_run_in_progress_can_be_inspected_and_followed(project):
    project.pipeline("""
        @asset
        def quick(): return [{"x": 1}]

        @asset(inputs={"_": quick})
        def slow(_):
            print("before")
            while not os.access("go", os.F_OK):
                time.sleep(0.02)
            print("after")
    """)
    run = project.start("get")
    project.wait_until(lambda: lines(project) == ["before"])
    follower = project.start("logs", "-f")
    assert json.loads(follower.stdout.readline())["line"] == "before"
    assert project.barca("history").json["runs"][0]["status"] == "running"
    assert project.barca("status").by_name["quick"]["cache"]["state"] == "cached"
    assert project.barca("sql", "from quick").json["rows"] == [{"x": 1}]
    project.write("go", "")
    assert project.finish(run).code == 0
    assert json.loads(project.finish(follower).stdout)["line"] == "after"
