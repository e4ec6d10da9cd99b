import json
import random
import time

import pytest
from serving import Served

from barca_alerts.messages import compose
from barca_alerts.receivers import Receiver
from barca_alerts.state import AlertState
from barca_alerts.troubles import Cause, TargetReport
from barca_core.project.project import find_project

pytest.importorskip("apprise")

PIPELINE = """
    @asset
    def load():
        if os.path.exists("trouble"):
            raise ValueError("no <b>rows</b> \\x1b[0m \\udcff")

    @asset(inputs={"_load": load})
    def report(_load): ...

    @asset
    def other(): ...
"""
NIGHTLY = """
    @task(freshness=Schedule("* * * * * *", max_failures=2))
    def nightly():
        assert not os.path.exists("trouble")
"""


def configure(project, *inboxes, triggers=("manual",)):
    urls = [f"json://{inbox.address}/hook" for inbox in inboxes]
    project.write("barca.toml", f"[alerts]\nurls = {json.dumps(urls)}\ntriggers = {json.dumps(triggers)}\n")


def trouble(project, on=True):
    (project.root / "trouble").touch() if on else (project.root / "trouble").unlink()


def news(inbox):
    return [json.loads(body)["title"].partition(": ")[2].removeprefix("p.py:") for body in inbox.bodies]


def test_one_message_when_a_target_starts_failing_and_one_when_it_recovers(project, inbox):
    configure(project, inbox)
    project.pipeline(PIPELINE)
    trouble(project)
    run_id = project.get("report", "--env", "prod", code=1).json["run_id"]
    project.get("p.py:report", "--env", "prod", code=1)
    project.get("other", "--env", "prod")
    [message] = map(json.loads, inbox.bodies)
    assert (message["title"], message["type"]) == ("my prøject (prod): p.py:report failed", "failure")
    for text in (run_id, "no <b>rows</b> \\x1b[0m", "barca get load --env prod"):
        assert text in message["message"]
    assert project.barca("alerts", "--env", "prod").json == {"receivers": 1, "failing": ["p.py:report"], "unsent": []}
    trouble(project, False)
    for _ in range(2):
        project.get("report", "--env", "prod")
    assert news(inbox) == ["report failed", "report recovered"]


def test_each_target_counts_by_itself_and_a_bare_get_names_only_the_step_that_failed(project, inbox):
    configure(project, inbox)
    project.pipeline(PIPELINE)
    trouble(project)
    project.get("other,report", code=1)
    project.get(code=1)
    trouble(project, False)
    project.get()
    assert news(inbox) == ["report failed", "load failed", "load recovered", "report recovered"]


def test_a_target_after_a_selector_is_reported_under_its_own_name(project, inbox):
    configure(project, inbox)
    project.pipeline(PIPELINE + "\n    @asset\n    def broken():\n        assert False\n")
    project.get("load+,broken", code=1)
    assert news(inbox) == ["broken failed"]


def test_a_blocking_check_fails_its_own_target_and_another_check_fails_none(project, inbox):
    configure(project, inbox)
    checks = """
    @check(other)
    def hard(other):
        return not os.path.exists("bad")

    @check(load, blocking=False)
    def soft(load):
        return False
    """
    project.pipeline(PIPELINE + checks)
    (project.root / "bad").touch()
    project.get("other,report", code=1)
    project.get(code=1)
    (project.root / "bad").unlink()
    project.get()
    assert sorted(news(inbox)) == ["hard failed", "hard recovered", "other failed", "other recovered"]


def test_a_mistake_in_a_file_is_a_failure(project, inbox):
    configure(project, inbox)
    project.pipeline(PIPELINE + "    def (\n")
    project.get("report", code=2)
    project.pipeline(PIPELINE)
    project.get("report")
    assert news(inbox) == ["report failed", "report recovered"]
    assert "barca get report" in json.loads(inbox.bodies[0])["message"]


def test_runs_by_hand_are_left_out_by_default_and_load_no_library(project, inbox):
    project.write("barca.toml", f'[alerts]\nurls = ["json://{inbox.address}"]\n')
    project.pipeline(PIPELINE)
    trouble(project)
    assert "apprise" not in project.get("report", code=1, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert inbox.bodies == []


def test_a_receiver_that_is_down_gets_its_messages_later_in_order_and_the_others_once(project, new_inbox):
    up, down = new_inbox(), new_inbox()
    down.status = 503
    configure(project, down, up)
    project.pipeline(PIPELINE)
    trouble(project)
    project.get("load", code=1)
    trouble(project, False)
    assert "URL 1 of [alerts] (JSON) did not take" in project.get("load").stderr
    assert (down.refused, len(project.barca("alerts").json["unsent"])) == (2, 2)
    down.status = 200
    project.get("other")
    assert news(up) == news(down) == ["load failed", "load recovered"]
    assert project.barca("alerts").json["unsent"] == []


def test_a_pause_sends_one_message_more_and_a_slow_receiver_holds_up_no_run(project, inbox):
    configure(project, inbox, triggers=["schedule"])
    project.pipeline(NIGHTLY)
    trouble(project)
    inbox.awake.clear()
    server = Served(project)
    project.wait_until(lambda: server.get("/schedule")[0]["failures"])
    began = time.monotonic()
    project.wait_until(lambda: server.get("/schedule")[0]["paused"])
    inbox.awake.set()
    assert time.monotonic() - began < 3.9
    project.wait_until(lambda: len(inbox.bodies) == 2)
    trouble(project, False)
    project.barca("run", "nightly")
    project.wait_until(lambda: len(inbox.bodies) == 3)
    server.stop()
    assert news(inbox) == ["nightly failed", "nightly paused", "nightly recovered"]


def test_alerts_test_sends_one_and_says_what_is_wrong_without_showing_a_url(project, inbox):
    assert "No alerts are set up" in project.error("alerts", "test")
    project.write("barca.toml", '[alerts]\nurls = ["${HOOK}"]\n')
    assert "needs the variable HOOK" in project.error("alerts", "test")
    assert "s3cret" not in project.barca("alerts", "test", env={"HOOK": "nonsense://s3cret"}, code=2).stderr
    project.write(".env", f"HOOK=json://{inbox.address}/s3cret\n")
    assert project.barca("alerts", "test").json["receivers"][0]["sent"] and news(inbox) == ["alerts test"]
    inbox.status = 500
    done = project.barca("alerts", "test", code=3)
    assert "s3cret" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("table", "said"),
    [('url = ["a"]', "Did you mean 'urls'"), ('urls = "a"', "not a list"), ('triggers = ["schedules"]', "'schedule'")],
)
def test_a_mistake_in_the_settings_is_a_usage_error(project, table, said):
    project.write("barca.toml", f"[alerts]\n{table}\n")
    assert said in project.error("list")


def test_text_stays_text_for_a_service_that_renders_markdown(project, inbox, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    opened = find_project(str(project.root))
    Receiver(f"mmost://{inbox.address}/token", 1, opened).send(compose(opened, "a_b", "failed", "@all [x](y) *z*"))
    assert json.loads(inbox.bodies[0])["text"].endswith("a\\_b failed\r\n@\u200ball \\[x\\](y) \\*z\\*")


def test_failed_and_recovered_alternate_whatever_the_order_of_events(project):
    opened, chance = find_project(str(project.root)), random.Random(1)
    state, causes, told = AlertState({}, []), set(), False
    for _ in range(2000):
        cause, holds = chance.choice(list(Cause)), chance.random() < 0.3
        alert = TargetReport(chance.choice(["a", "p.py:a"]), cause, holds, ()).apply(state, opened)
        causes = causes | {cause} if holds else causes - {cause}
        if alert:
            assert alert.news == "paused" or (alert.news == "recovered") == told
            told = alert.news != "recovered"
        assert told == bool(causes)
