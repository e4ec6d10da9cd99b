import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from serving import PIPELINE, Served


@pytest.fixture
def project(project):
    project.pipeline(PIPELINE)
    return project


def test_runs_wait_their_turn_and_outlive_a_killed_server(project):
    served = Served(project, "--max-runs", "1")
    done = served.finish("get", "total")
    killed = served.start("run", "slow", partition="n=1")
    project.wait_until("began-1")
    waiting, dropped = served.post("run", "ship"), served.start("get", "raw")
    assert waiting["status"] == "pending"
    assert [run["run_id"] for run in served.get("/runs")["pending"]] == [waiting["run_id"], dropped]
    served.http.delete(f"/runs/{dropped}")
    served.process.kill()
    served.process.wait()

    served = Served(project)
    assert served.ended(waiting["run_id"])["status"] == "success"
    assert served.get(f"/runs/{done['run_id']}") == done
    assert served.ended(killed)["status"] == "interrupted"
    history = {run["run_id"]: run["status"] for run in project.barca("history").json["runs"]}
    assert (history[killed], history[dropped], history[waiting["run_id"]]) == ("interrupted", "cancelled", "success")


def test_sigterm_lets_runs_end_until_the_drain_timeout(project):
    served = Served(project, "--drain-timeout", "2")
    ending, endless = (served.start("run", "slow", partition=f"n={n}") for n in (1, 2))
    project.wait_until("began-1"), project.wait_until("began-2")
    served.process.send_signal(signal.SIGTERM)
    project.wait_until(lambda: served.get("/health")["draining"])
    project.write("go-1", "")
    served.post("get", "raw", status=503)
    assert served.events(endless)[-1]["outcome"]["status"] == "cancelled"
    assert project.finish(served.process).code == 0
    assert project.barca("history", ending).json["run"]["status"] == "success"


def test_capacity_bounds_weight_over_all_runs(project):
    step = """
    @task(weight={weight})
    def {name}():
        os.mkdir("inside")
        time.sleep(0.2)
        os.rmdir("inside")
    """
    project.pipeline(step.format(name="light", weight=1) + step.format(name="heavy", weight=2), "w.py")
    served = Served(project, "--capacity", "2")
    runs = [served.start("run", name) for name in ("heavy", "light", "heavy")]
    assert [served.ended(run_id)["error"] for run_id in runs] == [None] * 3


def test_edits_new_files_and_mistakes_are_picked_up(project):
    served = Served(project)

    def value(name):
        return served.finish("get", name, output="value")["outcome"]["final_output"]

    assert value("total") == 6
    project.replace("p.py", "[1, 2, 3]\n", "[1, 2, 4]\n")
    project.pipeline("@asset\ndef new(:\n    return 1", "more/q.py")
    project.write("barca.toml", "nonsense = 1")
    assert value("total") == 7
    assert [error["file"] for error in served.get("/health")["load_errors"]] == ["barca.toml", "more/q.py"]
    assert "more/q.py:6" in served.post("get", "new", status=400)["error"]
    project.replace("more/q.py", "(:", "():")
    project.write("barca.toml", "")
    assert value("new") == 1
    assert served.get("/health")["load_errors"] == []

    # In one move, since the server may make server.db again at any moment.
    (project.root / ".barca").rename(project.root.parent / "removed")
    project.wait_until(".barca/server.db")
    assert value("total") == 7
    served.stop()


def test_many_clients_lose_no_run_and_compute_a_result_once(project):
    served = Served(project)
    with ThreadPoolExecutor(8) as clients:
        runs = list(clients.map(lambda _: served.finish("get", "total"), range(40)))
    assert {run["status"] for run in runs} == {"success"}
    assert sum(run["steps_executed"] for run in runs) == 2
    assert {run["run_id"] for run in served.get("/runs")["runs"]} == {run["run_id"] for run in runs}


def test_a_token_guards_all_but_the_ui_files_and_read_only_starts_nothing(project):
    project.env["BARCA_SERVER_TOKEN"] = "a test token"
    served = Served(project, "--read-only")
    for path in ("/health", "/runs", "/openapi.json", "/ui/api/graph"):
        served.get(path, 401)
    assert served.http.get("/ui/").status_code != 401
    assert served.http.get("/health", headers={"Authorization": "Bearer other"}).status_code == 401
    assert "wrong" in project.error("list", "--server", served.url, env={"BARCA_SERVER_TOKEN": "other"})

    served.http.headers["Authorization"] = "Bearer a test token"
    assert served.get("/health")["scheduler"] is False
    served.post("get", "total", status=403)
    assert served.http.delete("/runs/any").status_code == 403
    assert served.http.post("/tag", json={"target": "total", "name": "best"}).status_code == 403
    assert served.http.post("/accept", json={"targets": ["total"]}).status_code == 403
    assert project.barca("get", "total", "--dry-run", "--server", served.url).json["summary"]["will_run"] == 2
    assert "Address already in use" in project.error("serve", "-p", served.url.rpartition(":")[2], code=3)
    assert not list((project.root / ".barca").glob("*.db"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--host", "0.0.0.0", "--port", "none"), "BARCA_SERVER_TOKEN"),
        (("--timezone", "Europe/Pariss", "--port", "0"), "Europe/Paris'"),
        (("--port", "70000"), "65535"),
        (("--drain-timeout", "soon", "--port", "0"), "seconds"),
        (("missing.py", "--port", "0"), "missing.py"),
    ],
)
def test_a_mistake_in_the_command_line_serves_nothing(project, flags, words):
    assert words in project.error("serve", *flags)


def test_a_state_file_of_a_later_format_is_left_alone(project):
    path = project.root / ".barca/server.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "format 99" in project.error("serve", "--port", "0", code=3)
    assert path.read_bytes() == before
