import json

import pytest
from serving import Served

LISTENER = """
    import json
    from barca_core.plugin import Provider, hookimpl

    class Ears:
        def __init__(self, options): ...

        @hookimpl
        def barca_event(self, event, project):
            with open(f"{project.root}/heard", "a") as file:
                print(json.dumps(event), file=file)

    @hookimpl
    def barca_listeners():
        return [Provider("ears", "ears:Ears", ("EARS",), traits=("server_events",))]
"""
ONE = "@asset\ndef one(): ...\n"


@pytest.fixture
def heard(project, new_project):
    site = new_project("site")
    site.write("ears.py", LISTENER)
    site.write("ears-1.dist-info/entry_points.txt", "[barca]\nears = ears\n")
    project.env |= {"PYTHONPATH": str(site.root), "EARS": "1"}
    project.write("heard", "")
    return lambda *types: [
        event for event in map(json.loads, project.read("heard").splitlines()) if not types or event["type"] in types
    ]


def test_a_listener_provider_hears_only_once_it_is_switched_on(project, heard):
    project.pipeline(ONE)
    project.get("one", env={"EARS": ""})
    assert heard() == []
    project.write("barca.toml", "[plugins.ears]\n")
    project.get("one", "--env", "prod", env={"EARS": ""})
    assert {event["env"] for event in heard()} == {"prod"}
    facts = [(each["triggered_by"], each["command"], each["targets"]) for each in heard("run_started", "run_finished")]
    assert facts == [("manual", "get", ["p.py:one"])] * 2


@pytest.mark.parametrize("arguments", [["one"], [], ["two"], ["one", "--refresh", "two"]])
def test_a_run_that_a_mistake_stops_begins_and_ends(project, heard, arguments):
    project.pipeline(ONE + "def (\n" * (len(arguments) < 2))
    envelope = project.get(*arguments, code=2).envelope
    started, finished = heard()
    assert (started["type"], started["run_id"]) == ("run_started", finished["run_id"])
    assert (finished["ok"], finished["outcome"]["status"], finished["outcome"]["envelope"]) == (
        False,
        "error",
        envelope,
    )


def test_a_servers_runs_end_once_each_even_if_cancelled_while_waiting(project, heard):
    project.pipeline("@task\ndef slow():\n    Path('began').touch()\n    time.sleep(60)\n")
    server = Served(project, "--max-runs", "1")
    runs = [server.start("run", "slow") for _ in range(2)]
    project.wait_until("began")
    for run_id in reversed(runs):
        server.http.delete(f"/runs/{run_id}")
        server.ended(run_id)
    server.stop()
    ends = [(each["run_id"], each["outcome"]["status"], each["triggered_by"]) for each in heard("run_finished")]
    assert ends == [(run_id, "cancelled", "api") for run_id in reversed(runs)]
    assert heard("server_heartbeat")[0]["run_id"] is None
