"""Lines of tiny nodes, through which a worker goes on without waiting for the scheduler."""

import signal
import sqlite3
from contextlib import closing

import pytest

LENGTH = 120


def line(project, start=0, **bodies):
    """Each node adds one, after running the code that is given for it."""
    nodes = [f"SEEN = []\n@asset()\ndef n0():\n    return {start}\n"]
    for number in range(1, LENGTH):
        body = bodies.get(f"n{number}", "pass")
        nodes.append(f"@asset(inputs={{'n': n{number - 1}}})\ndef n{number}(n):\n    {body}\n    return n + 1\n")
    project.pipeline("\n".join(nodes))


def test_a_line_is_run_with_few_jobs_and_is_cached_like_any_nodes(project):
    line(project)
    done = project.get(env={"BARCA_LOG": "debug"})
    assert (done.value, done.steps) == (LENGTH - 1, LENGTH)
    assert "a worker has begun it" in done.stderr
    assert project.get().steps == 0
    line(project, start=5)
    done = project.get()
    assert (done.value, done.by_name["n100"]["detail"]) == (LENGTH + 4, "input n changed")
    line(project)
    assert project.get().steps == 0


def test_executors_that_know_no_lines_serve_their_results(project):
    line(project)
    project.get()
    assert project.get(env={"BARCA_EXECUTOR": "subprocess"}).steps == 0


@pytest.mark.parametrize(("body", "error"), [("1 / 0", "ZeroDivisionError"), ("os._exit(7)", "status 7")])
def test_a_failure_is_blamed_on_its_own_node(project, body, error):
    line(project, n100=body)
    done = project.get(code=1)
    assert done.json["failed_node"] == "p.py:n100"
    assert error in done.json["error"]
    assert (done.by_name["n99"]["status"], done.by_name["n101"]["status"]) == ("ran", "skipped")
    line(project)
    assert project.get().steps == LENGTH - 100


def test_output_is_logged_under_the_node_that_wrote_it(project):
    line(project, **{f"n{number}": f"os.write(1, b'raw {number}'); print(' too')" for number in range(1, LENGTH, 7)})
    printed = [text for text in project.get().stderr.splitlines() if "raw" in text]
    assert printed == [f"[p.py:n{number}] raw {number} too" for number in range(1, LENGTH, 7)]


def test_a_step_that_has_a_stored_result_is_not_run_when_those_above_it_have_none(project):
    line(project, n100="print('costly')")
    project.get()
    line(project, start=5)
    project.get()
    # As eviction does, oldest first.
    with closing(sqlite3.connect(project.root / ".barca/metadata.db")) as database, database:
        database.execute("DELETE FROM results WHERE id <= 100")
    line(project, n100="print('costly')")
    done = project.get()
    assert (done.value, done.steps, "costly" in done.stderr) == (LENGTH - 1, 100, False)


def test_a_step_sees_nothing_of_those_before_it(project):
    line(project, n90="SEEN.append(n)", n91="n += len(SEEN)")
    assert project.get().value == LENGTH - 1


def test_a_check_that_can_not_run_holds_back_what_is_below_its_asset(project):
    line(project, n101="print('let through')")
    project.pipeline("from p import n100\n@check(n100)\ndef sound(n100):\n    return n100 > 0", "c.py")
    project.get("n119")
    project.replace("c.py", "> 0", ">")
    line(project, start=5, n101="print('let through')")
    assert "let through" not in project.get("n119", code=1).stderr


def test_a_line_ends_at_a_slow_step(project):
    line(project, n100="time.sleep(0.1)")
    begun = [text for text in project.get(env={"BARCA_LOG": "debug"}).stderr.splitlines() if "has begun it" in text]
    assert begun and not any("p.py:n101" in text for text in begun)


def test_a_slow_step_can_be_interrupted_and_those_before_it_are_kept(project):
    line(project, n100="print('begun'); time.sleep(60)")
    process = project.start("get", "--json")
    assert process.stderr.readline() == "[p.py:n100] begun\n"
    process.send_signal(signal.SIGINT)
    done = project.finish(process)
    assert done.code == 130
    line(project)
    assert project.get().steps == LENGTH - 100


def test_a_value_in_any_format_reaches_the_next_node_of_a_line(project):
    line(project, n100="return (n, 'a pair')", n101="n = n[0] + 1")
    assert project.get().value == LENGTH - 1


def test_a_slow_step_does_not_bring_back_a_result_that_another_command_has_replaced(project):
    line(project, n100="n = time.time_ns()", n101="while not os.path.exists('go'): time.sleep(0.02)")
    first = project.start("get", "-j", "1")
    project.wait_until(lambda: list(project.root.glob(".barca/artifacts/p.py--n100/*.json")))
    refreshed = project.get("n100", "--refresh", "n100").value
    project.write("go", "")
    assert project.finish(first).code == 0
    assert project.get("n100").value == refreshed


def test_a_node_waits_for_the_end_of_a_process_that_the_tiny_step_above_it_has_ended(project):
    late = "threading.Timer(0.3, Path('late').touch).start()"
    line(project, n99="import threading", n100=f"import threading; {late}", n101="assert os.path.exists('late')")
    assert project.get("-j", "2").value == LENGTH - 1
