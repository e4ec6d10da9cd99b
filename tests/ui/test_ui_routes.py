"""The web UI's files and the views behind it, with no browser."""

import re
from pathlib import Path

import pytest
from serving import Served
from shown import MARKUP

import barca_server


def test_the_root_leads_to_a_page_with_a_strict_policy(site):
    for path in ("/", "/ui"):
        reply = site.http.get(path, follow_redirects=True)
        assert reply.url.path == "/ui/" and "<title>barca</title>" in reply.text
    policy = reply.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "require-trusted-types-for 'script'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("name", ["%2e%2e/ui_routes.py", "..%2fapp.py", "lib", "%00", "api/nothing"])
def test_only_its_own_files_are_served(site, name):
    assert site.http.get(f"/ui/{name}").status_code == 404


def test_no_script_writes_markup():
    scripts = list(Path(barca_server.__file__).with_name("ui").rglob("*.js"))
    sinks = re.compile(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(|new Function")
    assert scripts and [script.name for script in scripts if sinks.search(script.read_text(encoding="utf-8"))] == []


def test_unknown_names_and_bad_numbers_are_refused(site):
    assert site.get("/ui/api/source", 404, node="totl")["remediation"] == "Did you mean 'total'?"
    assert "no key 'day=99'" in site.get("/ui/api/preview", 404, node="daily", key="day=99")["error"]
    assert "no run" in site.get("/ui/api/timeline", 404, run="nothing")["error"]
    assert "after" in site.get("/ui/api/output", 400, run=site.first_run, after=2**70)["error"]


def test_a_table_preview_is_bounded_and_rounds_no_number(site):
    value = site.get("/ui/api/preview", node="rows")["value"]
    assert value["columns"] == ["n", "note"] and len(value["rows"]) == 50
    assert value["rows"][:2] == [[str(2**60), None], [str(2**60 + 1), "x" * 200 + "…"]]
    value = site.get("/ui/api/preview", node="frame")["value"]
    assert (len(value["rows"]), len(value["columns"]), value["rows"][49][99]) == (50, 100, "49")


@pytest.mark.parametrize("node", ["huge", "shared_parts"])
def test_a_text_preview_is_bounded(site, node):
    text = site.get("/ui/api/preview", node=node)["value"]["text"]
    assert len(text) == 20_001 and text.endswith("…")


def test_only_a_worker_unpickles(site):
    assert re.sub(r"\s+", " ", site.get("/ui/api/preview", node="thing")["value"]["text"]) == '[ "a thing", [ 1, 2 ] ]'
    loaders = [path.name for path in site.project.root.glob("unpickled-by-*")]
    assert loaders and f"unpickled-by-{site.process.pid}" not in loaders


def test_source_has_the_helpers_that_a_node_reaches(site):
    source = site.get("/ui/api/source", node="price")
    assert source["text"] == "@asset\ndef price():\n    return 10 * helpers.rate()"
    assert site.project.read("p.py").split("\n")[source["line"]] == "def price():"
    assert [helper["name"] for helper in source["helpers"]] == ["helpers.py:rate"]


def test_a_timeline_has_a_row_for_each_node_and_leads_with_each_nodes_failure(site):
    timeline = site.get("/ui/api/timeline", run=site.first_run)
    daily = next(row for row in timeline["rows"] if row["id"] == "p.py:daily")
    assert (daily["steps"], daily["failed"], daily["since"]) == (41, 2, None)
    assert all(start <= end <= timeline["length"] + 1e-3 for start, end, _ in daily["spans"])
    first = {failure["id"]: failure["traceback"] for failure in timeline["failures"][:2]}
    assert first.keys() == {"p.py:daily", "p.py:broken"} and timeline["failures_total"] == 3
    assert first["p.py:broken"].startswith("Traceback") and first["p.py:broken"].rstrip().endswith(MARKUP)


def test_states_and_the_pulse_follow_the_project(project):
    project.pipeline("""
        @asset(partitions={"k": partitions([1, 2])})
        def keyed(k):
            return k
    """)
    project.get("keyed")
    served = Served(project, "--read-only")
    versions = [served.get("/ui/api/pulse")["version"]]

    def changed():
        versions.append(served.get("/ui/api/pulse")["version"])
        return versions[-1] != versions[-2]

    def states():
        project = served.get("/ui/api/project")
        return {node["name"]: node["cache"]["state"] for node in project["nodes"]}, project["problems"]

    assert states() == ({"keyed": "cached"}, []) and not changed()
    project.replace("p.py", "[1, 2])})\ndef keyed(k):\n    return k", "[1, 2, 3])})\ndef keyed(k):\n    return -k")
    assert changed()
    project.get("keyed", "--partition", "k=1")
    assert changed()
    assert served.get("/ui/api/keys", node="keyed")["labels"] == ["k=1", "k=2", "k=3"]
    assert served.get("/ui/api/keys", node="keyed")["states"] == "csn"
    old = served.get("/ui/api/preview", node="keyed", key="k=2")
    assert (old["value"], old["current"]) == ({"text": "2"}, False)
    assert [run["steps"] for run in served.get("/ui/api/durations", node="keyed")["runs"]] == [2, 1]
    for artifact in project.root.glob(".barca/artifacts/*/*"):
        artifact.unlink()
    assert "is missing" in served.get("/ui/api/preview", 404, node="keyed", key="k=2")["error"]
    project.get("keyed", "--partition", "k=1")
    assert changed()

    project.pipeline("@asset\ndef fine(): ...\n@asset(retrys=2)\ndef wrong(): ...", "q.py")
    assert changed()
    found, [problem] = states()
    assert found == {"keyed": "partial", "fine": "unknown", "wrong": "unknown"}
    assert problem["error"].startswith("q.py:7")

    project.pipeline("@asset(partitions={'k': partitions(os.listdir('absent'))})\ndef fine(k): ...", "q.py")
    found, [problem] = states()
    assert found == {"keyed": "partial", "fine": "unknown"} and "absent" in problem["error"]
