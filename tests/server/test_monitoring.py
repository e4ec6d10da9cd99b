"""What a monitor reads: `/metrics` and `barca status --check`."""

import time

from serving import PIPELINE, Served


def metrics(served):
    reply = served.http.get("/metrics")
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    samples = [line.rpartition(" ") for line in reply.text.splitlines() if not line.startswith("#")]
    return {name.removeprefix("barca_"): float(value) for name, _, value in samples}


def test_metrics_count_runs_steps_and_the_queue(project):
    project.pipeline(PIPELINE)
    served = Served(project, "--max-runs", "1")
    assert metrics(served)['runs_total{status="failed"}'] == 0
    for target in ("total", "total", "bad"):
        served.finish("get", target)
    slow, _ = served.start("run", "slow", partition="n=1"), served.start("get", "total")
    expected = {
        'runs_total{status="success"}': 2,
        'runs_total{status="failed"}': 1,
        'steps_total{status="success"}': 2,
        'steps_total{status="failed"}': 1,
        'step_duration_seconds_bucket{le="60"}': 2,
        'step_duration_seconds_bucket{le="+Inf"}': 2,
        "step_duration_seconds_count": 2,
        "runs_running": 1,
        "queue_length": 1,
    }
    assert expected.items() <= metrics(served).items()
    project.write("go-1", "")
    served.ended(slow)
    served.stop()


def test_checks_are_counted_when_they_fail_and_listed_with_their_asset(project):
    checks = "@check(keyed)\ndef hard(x): return False\n@check(raw, blocking=False)\ndef soft(x): return x\n"
    project.pipeline(PIPELINE + checks + "@check(raw)\ndef fine(x): ...")
    served = Served(project)
    names = [f'checks_failed_total{{blocking="{word}"}}' for word in ("true", "false")]
    assert [metrics(served)[name] for name in names] == [0, 0]
    assert served.finish("get", "keyed", "total")["outcome"]["envelope"]["kind"] == "check_failed"
    assert served.finish("get", "keyed", "total", checks=False)["status"] == "success"
    assert [metrics(served)[name] for name in names] == [2, 1]
    listed = {each["check"]["name"]: each["stats"]["failed_runs"] for each in served.get("/assets/raw")["checks"]}
    assert listed == {"soft": 1, "fine": 0}
    served.stop()


def test_a_schedules_last_success_outlasts_failures_and_a_restart(project):
    project.pipeline("@task(freshness=Schedule('* * * * * *'))\ndef job(): assert not os.path.exists('down')", 'a"b.py')
    name, began = 'schedule_last_success_timestamp_seconds{schedule="a\\"b.py:job"}', int(time.time())
    served = Served(project)
    project.wait_until(lambda: metrics(served)[name])
    project.write("down", "")
    project.wait_until(lambda: served.get("/schedule")[0]["failures"])
    last = metrics(served)[name]
    served.stop()
    assert began <= last <= time.time()
    served = Served(project, "--read-only")
    assert metrics(served)[name] == last
    served.stop()


def test_status_check_exits_1_while_there_are_problems(project):
    project.pipeline("@asset\ndef one(): return 1\n@asset\ndef two(): return 2\n@task\ndef ship(): ...")
    project.get("one")
    done = project.barca("status", "--check", code=1)
    assert list(done.by_name) == ["two"] and done.envelope["error"] == "1 node has a problem."
    project.barca("status", "one", "--check")
    served = Served(project)
    project.barca("status", "--check", "--server", served.url, code=1)
    served.stop()
    project.get("two")
    project.barca("status", "--check")
