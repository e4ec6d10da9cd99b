import json
import sqlite3
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from serving import Served

from barca_core.project.project import find_project
from barca_core.service.workspace import Workspace
from barca_server.database import ServerDatabase
from barca_server.run_queue import RunLimits, RunQueue
from barca_server.schedules import CronTicker

NOON = datetime.fromisoformat("2027-01-04 12:00Z").timestamp()
NOTE = """
def note(name):
    with open("ran", "a") as file:
        print(name, file=file)
"""


class Clocked:
    """A server's ticker, on a clock that the test moves."""

    def __init__(self, project, now=NOON, timezone="utc"):
        self.project, self.now = project, now
        self.workspace = Workspace(find_project(str(project.root)))
        self.database = ServerDatabase(self.workspace)
        self.runs = RunQueue(self.workspace, self.database, RunLimits())
        self.ticker = CronTicker(self.workspace, self.database, self.runs, timezone, lambda: self.now)
        self.at_start = self.advance(0)

    def advance(self, seconds=60, wait=True):
        """What ran."""
        self.project.write("ran", "")
        self.now += seconds
        with self.workspace.session() as session:
            self.ticker.fire_due(session)
        self.project.wait_until(lambda: self.runs.idle or not wait)
        return self.project.read("ran").split()

    @property
    def entries(self):
        with self.workspace.session() as session:
            return self.ticker.entries(session)

    @property
    def entry(self):
        return self.entries[0]


@pytest.fixture
def clocked(project):
    made = []

    def make(text=None, **options):
        if text:
            project.write("notes.py", NOTE)
            project.pipeline(text)
            project.replace("p.py", "import os,", "from notes import note\nimport os,")
        made.append(Clocked(project, **options))
        return made[-1]

    yield make
    for each in made:
        each.database.close()


def task(schedule='"* * * * *"', body="pass"):
    return f"@task(freshness=Schedule({schedule}))\ndef job():\n    note('job')\n    {body}\n"


def test_a_tick_fires_when_due_and_missed_ones_fire_once_at_start(clocked):
    server = clocked(task())
    assert [server.at_start, server.advance(59), server.advance(1), server.advance(1)] == [[], [], ["job"], []]
    assert (server.entry["last_status"], server.entry["next_fire"]) == ("success", NOON + 120)
    later = clocked(now=NOON + 3630)
    assert [later.at_start, later.advance(1)] == [["job"], []]


def test_two_servers_fire_a_tick_once_and_never_while_it_still_runs(clocked, project):
    one = clocked(task(body="while not os.path.exists('go'): time.sleep(0.02)"))
    two = clocked()
    one.advance(wait=False)
    project.wait_until(lambda: project.read("ran"))
    assert [two.advance(), two.advance(), one.advance(120, wait=False)] == [[], [], []]
    project.write("go", "")
    project.wait_until(lambda: one.runs.idle)
    assert [one.advance(1), two.advance(120), one.advance(59)] == [[], ["job"], []]
    assert project.barca("history").json["total"] == 2


@pytest.mark.parametrize(("day", "time"), [("2027-03-14", "30 2"), ("2027-11-07", "30 1")])
def test_a_daily_job_fires_once_on_a_day_when_the_clocks_change(clocked, day, time):
    midnight = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo("America/New_York")).timestamp()
    server = clocked(task(f'"{time} * * *"'), now=midnight, timezone="America/New_York")
    assert [name for _ in range(44) for name in server.advance(1800)] == ["job"]


def test_a_failed_tick_does_not_stop_the_next(clocked, project):
    server = clocked(task(body="open('needed')"))
    assert [server.advance(), server.advance()] == [["job"], ["job"]]
    assert [server.entry[key] for key in ("failures", "failing", "paused")] == [2, True, False]
    project.write("needed", "")
    server.advance()
    assert (server.entry["failures"], server.entry["last_status"]) == (0, "success")


def test_max_failures_pauses_until_an_edit_or_a_run_by_hand(clocked, project):
    server = clocked(task('"* * * * *", max_failures=1', "open('needed')"))
    assert [server.advance(), server.advance(), clocked(now=NOON + 180).at_start] == [["job"], [], []]
    assert server.entry["paused"]
    project.replace("p.py", "'needed'", "'wanted'")
    assert [server.advance(120), server.advance()] == [["job"], []]
    project.write("wanted", "")
    project.barca("run", "job")
    assert not server.entry["paused"]
    assert server.advance() == ["job"]


def test_a_tick_brings_what_is_always_below_up_to_date(clocked, project):
    project.write("level", "1")
    server = clocked("""
        @sensor(freshness=Schedule("* * * * *"))
        def level():
            return open("level").read()

        @asset(inputs={"level": level})
        def doubled(level):
            note("doubled")
            return level * 2

        @task(inputs={"doubled": doubled})
        def alert(doubled):
            note(f"alert-{doubled}")
            assert not os.path.exists("down")

        @asset(inputs={"level": level}, freshness=Manual)
        def model(level):
            note("model")
            return level

        @asset(inputs={"model": model, "doubled": doubled})
        def report(model, doubled):
            note(f"report-{model}-{doubled}")

        @task(inputs={"_doubled": doubled}, freshness=Manual)
        def by_hand(_doubled):
            note("by_hand")
    """)
    assert [server.advance(), server.advance()] == [["doubled", "alert-11"], []]
    assert server.entry["last_status"] == "success"
    [warning] = server.database.run(server.entry["last_run_id"]).outcome.report["warnings"]
    assert (warning["kind"], warning["node"]) == ("not_pinned", "p.py:model")
    project.get("model")
    project.write("level", "2")
    project.write("down", "")
    assert sorted(server.advance()) == ["alert-22", "doubled", "report-1-22"]
    (project.root / "down").unlink()
    assert [server.advance(), server.advance()] == [["alert-22"], []]
    project.write("level", "1")
    assert sorted(server.advance()) == ["alert-11", "report-1-11"]
    project.replace("p.py", "alert-{", "alarm-{")
    assert server.advance() == []


def test_a_scheduled_asset_runs_only_when_stale_and_a_broken_file_stops_only_itself(clocked, project):
    project.pipeline("from p import data\n@asset(inputs={'data': data})\ndef below(data): return data", "q.py")
    server = clocked("@asset(freshness=Schedule('* * * * *'))\ndef data():\n    note('data')\n    return 1")
    assert [server.advance(), server.advance()] == [["data"], []]
    project.replace("p.py", "return 1", "return 2")
    project.replace("q.py", "return data", "return data +")
    assert server.advance() == ["data"]
    project.replace("q.py", "data +", "data\n@asset(retries='x')\ndef wrong(): pass")
    project.replace("p.py", "return 2", "return 3")
    assert server.advance() == ["data"]


def test_on_the_real_clock_a_new_schedule_fires_and_timeouts_hold(project):
    served = Served(project, "--timezone", "utc", "--run-timeout", "0.2")
    project.pipeline("@task(freshness=Schedule('* * * * * *', timeout_seconds=0.3))\ndef job():\n    time.sleep(60)")
    project.wait_until(lambda: served.get("/runs", target="job", triggered_by="schedule")["total"] > 1)
    [entry] = served.get("/schedule")
    assert (entry["id"], entry["cron"], entry["failing"]) == ("p.py:job", "* * * * * *", True)
    assert "timed out after 0.3 s" in served.get("/runs")["runs"][-1]["error"]
    run = served.finish("run", "job")
    assert run["status"] == "failed" and run["error"].startswith("The run timed out after 0.2 s.")
    served.stop()


def test_ticks_that_get_no_run_at_their_time_are_counted_across_restarts(clocked, project):
    server = clocked(task(body="while not os.path.exists('go'): time.sleep(0.02)"))
    for seconds in (60, 60, 120):
        server.advance(seconds, wait=False)
    project.write("go", "")
    project.wait_until(lambda: server.runs.idle)
    assert (server.entry["missed"], server.entry["skipped"]) == (0, 3)
    later = clocked(now=server.now + 630)
    assert [later.at_start, later.advance()] == [["job"], ["job"]]
    assert (later.entry["missed"], later.entry["skipped"]) == (10, 3)
    assert clocked(now=later.now + 365 * 86400).entry["missed"] == pytest.approx(365 * 1440, rel=0.01)


def test_a_clock_that_is_set_back_neither_silences_a_schedule_nor_repeats_its_last_tick(clocked):
    server = clocked(task())
    assert [server.advance(61), server.advance(-5), server.advance(10), server.advance()] == [["job"], [], [], ["job"]]
    assert [server.advance(-86400), server.advance(), server.advance()] == [[], ["job"], ["job"]]
    assert server.now < server.entry["next_fire"] <= server.now + 60


def test_a_fault_of_one_schedule_stops_no_other(clocked, project):
    project.pipeline("@task(freshness=Schedule('* * * * *'))\ndef damaged(): pass", "a.py")
    project.pipeline("@task(freshness=Schedule('0 0 15 * 1#2'))\ndef never(): pass", "b.py")
    server = clocked(task())
    with closing(sqlite3.connect(project.root / ".barca/server.db")) as database, database:
        database.execute("UPDATE schedules SET standing = '{' WHERE node LIKE '%damaged%'")
    assert server.advance() == ["job"]
    errors = {entry["id"]: entry["error"] for entry in server.entries}
    assert errors["a.py:damaged"] and errors["p.py:job"] is None


@pytest.mark.parametrize(
    ("file", "mistake"), [("p.py", "def (\n"), ("p.py", "@asset(retries='x')\ndef b(): pass\n"), ("up.py", "def (\n")]
)
def test_a_schedule_that_a_mistake_blocks_stays_listed_and_a_removed_one_does_not(clocked, project, file, mistake):
    project.pipeline("@asset\ndef up(): return 1\n", "up.py")
    schedule = "freshness=Schedule('* * * * *'), "
    clocked(f"from up import up\n@task({schedule}name='nightly', inputs={{'up': up}})\ndef job(up): note('job')\n")
    sound = project.read(file)
    project.write(file, sound + mistake)
    server = clocked(now=NOON + 60)
    [entry] = server.entries
    assert (entry["id"], entry["kind"], entry["cron"], entry["next_fire"]) == ("nightly", "task", "* * * * *", None)
    assert file in entry["error"]
    project.write(file, sound)
    assert (server.advance(), server.entry["error"]) == (["job"], None)
    project.replace("p.py", schedule, "")
    server.advance()
    project.write(file, project.read(file) + mistake)
    assert server.entries == []


def test_health_is_degraded_only_while_a_schedule_cannot_fire(project):
    sound = "@task(freshness=Schedule('0 0 1 1 *'))\ndef job(): pass\n"
    project.pipeline(sound)
    project.pipeline("@asset\ndef (", "unrelated.py")
    served = Served(project)
    assert served.get("/health")["load_errors"] and served.get("/health")["status"] == "ok"
    with closing(sqlite3.connect(project.root / ".barca/server.db")) as database:
        [(stored,)] = project.wait_until(
            lambda: database.execute("SELECT standing FROM schedules WHERE node = ?", [ascii("p.py:job")]).fetchall()
        )
    assert len(json.loads(stored)) == 8, "version 0.1 refuses any other field"
    for text, status in ((sound + "def (", "degraded"), (sound, "ok")):
        project.pipeline(text)
        assert len(served.get("/schedule")) == 1
        assert served.get("/health")["status"] == status
    served.stop()


def test_only_a_success_of_the_node_itself_lifts_its_pause(clocked, project):
    project.pipeline("@asset\ndef job(): return 1", "other.py")
    server = clocked("""
        @asset(freshness=Schedule("* * * * *", max_failures=1))
        def job():
            open("needed")

        @asset(inputs={"job": job}, freshness=Manual)
        def below(job): pass
    """)
    server.advance()
    project.get("other.py")
    project.get("job", "other.py")
    project.get("below", code=1)
    assert server.entry["paused"]
    project.write("needed", "")
    project.get("below")
    assert not server.entry["paused"]
