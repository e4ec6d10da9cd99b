"""A command says whom it waits for, what it stopped, and what it evicted."""

import signal
import socket

import pytest
from mishaps import calls, pipeline, wait_for_call


@pytest.mark.parametrize(("second", "said"), [("slow", "is computing"), ("other", "holds")])
def test_a_command_that_waits_names_the_run_and_its_process(project, second, said):
    pipeline(project, '@asset(lock="db")\ndef slow(): hold("go")\n@asset(lock="db")\ndef other(): return 1')
    first = project.start("get", "slow")
    wait_for_call(project, "holding go")
    [run] = project.barca("history").json["runs"]
    waiter = project.start("get", second)
    assert f"which run {run['run_id']} (process {first.pid}) {said}" in waiter.stderr.readline()
    project.write("go", "")
    assert (project.finish(first).code, project.finish(waiter).code) == (0, 0)


@pytest.mark.parametrize("wanted", ["inner", "outer", "locked"])
def test_a_step_never_waits_for_its_own_run(project, wanted):
    project.pipeline(f"""
        import barca
        @asset(lock="db")
        def outer(): return barca.get("{wanted}")
        @asset
        def inner(): return 1
        @asset(lock="db")
        def locked(): return 1
    """)
    outcome = project.get("outer,inner", "-j", "1", code=1).json["targets"]
    assert "inputs=" in outcome["outer"]["error"] and outcome["inner"]["final_output"] == 1


def test_a_step_can_get_what_its_run_does_not_hold(project):
    project.pipeline("import barca\n@task\ndef outer(): return barca.get('inner') + 1\n@asset\ndef inner(): return 1")
    assert project.barca("run", "outer", "--json").value == 2


def test_a_cancelled_run_keeps_its_log_going_and_records_what_it_stopped(project):
    pipeline(
        project,
        """
        @asset(partitions={"n": partitions(range(5))})
        def keyed(n):
            if n == 2:
                try:
                    note("began")
                    time.sleep(600)
                finally:
                    print("cleaning up", flush=True)
                    time.sleep(600)
        """,
    )
    command = project.start("get", "keyed", "-j", "1")
    wait_for_call(project, "began")
    command.send_signal(signal.SIGINT)
    project.wait_until(lambda: "cleaning up" in project.barca("logs").stdout)
    [run] = project.barca("history").json["runs"]
    assert (run["status"], run["error"]) == ("running", "The run was cancelled.")
    command.send_signal(signal.SIGINT)
    assert "stopping p.py:keyed[n=2]. Another Ctrl-C kills" in project.finish(command).stderr
    project.barca("gc")
    stopped = project.barca("history", run["run_id"]).json["unfinished"]
    assert stopped == [{"node_id": "p.py:keyed", "steps": 5, "steps_executed": 2}]


def test_a_step_does_not_start_after_an_interrupt_that_its_import_swallowed(project):
    pipeline(
        project,
        """
        try:
            note("importing")
            time.sleep(600)
        except KeyboardInterrupt:
            pass
        @task
        def ship(): note("shipped")
        """,
    )
    command = project.start("run", "ship")
    wait_for_call(project, "importing")
    command.send_signal(signal.SIGINT)
    assert project.finish(command).code == 130
    assert "shipped" not in calls(project)


def test_a_run_says_which_current_results_it_evicted(project):
    project.pipeline("@asset\ndef first(): return os.urandom(20_000)\n@asset\ndef second(): return os.urandom(20_000)")
    project.write("barca.toml", '[cache]\nmax_size = "30kB"')
    project.barca("get", "first")
    [warning] = project.barca("get", "second", "--json").json["warnings"]
    assert (warning["kind"], warning["nodes"]) == ("evicted", ["p.py:first"])
    project.replace("p.py", "second(): return os.urandom(20_000)", "second(): return os.urandom(20_001)")
    assert project.barca("get", "second", "--json").json["warnings"] == []


def test_a_result_that_came_from_a_service_is_evicted_last(project):
    with socket.create_server(("127.0.0.1", 0)) as service:
        project.pipeline(f"""
            import socket
            @asset
            def fetched():
                socket.create_connection({service.getsockname()}).close()
                return os.urandom(20_000)
            @asset
            def computed(): return os.urandom(20_000)
        """)
        project.barca("get", "fetched")
    project.barca("get", "computed")
    assert project.barca("gc", "--max-size", "30kB").json["evicted_nodes"] == ["p.py:computed"]
    assert project.barca("gc", "--max-size", "0").json["evicted_nodes"] == ["p.py:fetched"]
