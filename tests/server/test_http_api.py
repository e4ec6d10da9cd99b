import json
import pickle

import pytest
from serving import Served


def test_health_assets_and_the_schema_describe_the_project(shared):
    health = shared.get("/health")
    assert [health[key] for key in ("status", "env", "read_only", "scheduler")] == ["ok", "default", False, True]
    assert shared.get("/assets") == shared.project.barca("list").json["nodes"]
    assert shared.get("/assets/p.py:total")["asset"]["inputs"] == ["p.py:raw"]
    paths = shared.get("/openapi.json")["paths"]
    assert "targets" in paths["/runs"]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]


def test_a_run_has_events_logs_an_output_and_a_place_in_history(shared):
    run_id = shared.start("get", "total", refresh=["raw"])
    live = shared.events(run_id)
    assert live == shared.events(run_id)
    assert (live[0]["type"], live[-1]["type"], live[-1]["ok"]) == ("run_started", "run_finished", True)
    run = shared.get(f"/runs/{run_id}")
    assert (run["status"], run["target"], run["triggered_by"], run["steps_executed"]) == ("success", "total", "api", 2)
    assert run["outcome"] == live[-1]["outcome"]
    printed = [event["line"] for event in live if event["type"] == "log" and event["stream"] == "stdout"]
    logs = shared.get(f"/runs/{run_id}/logs", step="raw", stream="stdout")
    assert printed == [entry["line"] for entry in logs["logs"]] == ["one", "two <b>"]
    assert shared.get(f"/runs/{run_id}/logs", after=logs["mark"])["logs"] == []
    assert shared.get(f"/runs/{run_id}/output") == 6
    assert shared.project.barca("history", run_id).json["run"]["status"] == "success"

    again = shared.events(shared.start("get", "total"))
    assert [event.get("cached") for event in again if event["type"] == "step_finished"] == [True, True]


def test_a_failed_run_holds_the_envelope_and_no_output(shared):
    run = shared.finish("get", "bad")
    assert (run["status"], run["outcome"]["envelope"]["node"]) == ("failed", "p.py:bad")
    assert "boom" in run["error"]
    shared.get(f"/runs/{run['run_id']}/output", 404)


def test_an_output_is_picked_among_those_of_the_run_only(shared):
    output = f"/runs/{shared.finish('get', 'keyed', 'total')['run_id']}/output"
    assert pickle.loads(shared.http.get(output, params={"node": "p.py:keyed", "key": "k=b/c"}).content) == ("b/c", 1)
    assert "k=a" in shared.get(output, 400, node="p.py:keyed")["remediation"]
    shared.get(output, 404, path="p.py")


def test_a_damaged_output_is_not_served(shared):
    run = shared.finish("get", "total")
    (shared.project.root / run["outcome"]["final_output"]["_barca_artifact"]["path"]).write_text("7")
    shared.get(f"/runs/{run['run_id']}/output", 404)
    assert shared.finish("get", "total", output="value")["outcome"]["final_output"] == 6


def test_a_running_run_can_be_cancelled_once(shared):
    run_id = shared.start("run", "slow", partition="n=1")
    shared.project.wait_until("began-1")
    assert shared.get(f"/runs/{run_id}")["outcome"] is None
    shared.get(f"/runs/{run_id}/output", 409)
    assert shared.http.delete(f"/runs/{run_id}").json() == {"run_id": run_id, "status": "cancelling"}
    run = shared.ended(run_id)
    assert (run["status"], run["outcome"]["envelope"]["code"]) == ("cancelled", 130)
    assert shared.http.delete(f"/runs/{run_id}").status_code == 409


def test_a_run_of_the_command_line_can_be_followed_but_not_cancelled(shared):
    process = shared.project.start("run", "slow", "--partition", "n=2")
    [run] = shared.project.wait_until(lambda: shared.get("/runs", status="running")["runs"])
    assert shared.http.delete(f"/runs/{run['run_id']}").status_code == 409
    with shared.http.stream("GET", f"/runs/{run['run_id']}/events") as reply:
        shared.project.write("go-2", "")
        events = [json.loads(line[6:]) for line in reply.iter_lines() if line.startswith("data: ")]
    assert [event["type"] for event in events] == ["run_started", "step_finished", "run_finished"]
    assert events[-1]["ok"] and shared.project.finish(process).code == 0


def test_history_comes_in_pages(shared):
    ids = [shared.finish("get", "raw")["run_id"] for _ in range(3)]
    page = shared.get("/runs", target="raw", limit=2, offset=1)
    assert [run["run_id"] for run in page["runs"]] == ids[1::-1]
    assert page["total"] == 3


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"command": "get", "targets": ["ship"]}', 400, "barca run ship"),
        ('{"command": "get", "targets": ["totl"]}', 404, "'total'"),
        ('{"command": "get", "target": "total"}', 400, "'targets'"),
        ('{"command": "get", "targets": "total"}', 400, "targets"),
        ('{"command": "tick", "targets": ["total"]}', 400, "command"),
        ('{"command": "get", "targets": ["total"], "refresh": ["keyed"]}', 400, "keyed"),
        ('{"command": "get", "files": ["../p.py"]}', 404, "../p.py"),
        ('{"command": "get", "targets": ["a\\u0000:b"]}', 404, "no asset"),
        ('{"command": "get", "targets": ["keyed"], "partition": "nope=a"}', 400, "no dimension 'nope'"),
        ("[" * 5000, 400, "JSON"),
        ("", 400, "JSON"),
        (" " * 300_000, 413, "larger"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_an_envelope_and_starts_nothing(shared, body, status, words):
    before = shared.get("/runs")["total"]
    reply = shared.http.post("/runs", content=body, headers={"Content-Type": "text/plain"})
    assert (reply.status_code, reply.json()["kind"]) == (status, "usage")
    assert words in f"{reply.json()['error']} {reply.json()['remediation']}"
    assert shared.get("/runs")["total"] == before


def test_unknown_things_and_bad_parameters_get_envelopes(shared):
    for path in ("/runs/nope", "/runs/nope/logs", "/runs/nope/events", "/runs/nope/output", "/assets/nope", "/nope"):
        assert shared.get(path, 404)["kind"] == "usage"
    assert "limit" in shared.get("/runs", 400, limit="many")["error"]
    assert "failed" in shared.http.get("/runs?status=faild").json()["remediation"]


def test_a_body_is_json_whatever_its_type_and_with_a_bom(shared):
    body = '\ufeff{"command": "run", "targets": ["ship"]}'.encode()
    reply = shared.http.post("/runs", content=body, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert shared.ended(reply.json()["run_id"])["status"] == "success"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "pages.example"},
        {"Host": "127.0.0.1.pages.example:80"},
        {"Origin": "https://pages.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_web_page_is_refused(shared, headers):
    assert shared.http.post("/runs", json={"command": "get"}, headers=headers).status_code == 403
    assert shared.http.get("/status", headers=headers).status_code == 403


def test_the_servers_own_page_is_heard(shared):
    own = shared.url.replace("127.0.0.1", "localhost")
    assert shared.http.get("/status", headers={"Origin": own, "Host": own[7:]}).status_code == 200


def test_a_run_and_status_take_their_own_clock_and_a_limit(project):
    project.pipeline('@asset(partitions={"day": daily("2025-01-01")})\ndef visits(day): return day.day')
    served = Served(project)
    flags = ("--as-of", "2025-01-04", "--server", served.url)
    assert project.barca("get", "visits", "--dry-run", "--json", *flags).json["summary"]["will_run"] == 3
    assert project.get("visits", "--limit", "2", *flags).steps == 2
    assert project.barca("status", *flags).by_name["visits"]["partitions"]["missing_keys"] == ["day=2025-01-01"]
    assert served.get("/status")["nodes"][0]["partitions"]["total"] > 3
    assert "--as-of" in served.get("/status", 400, as_of="soon")["error"]
    assert "--as-of" in served.post("get", "visits", as_of="soon", status=400)["error"]
    served.stop()
