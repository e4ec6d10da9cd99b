"""Bundles of tiny nodes that are ready together, which a worker is sent at once."""

import signal

import pytest

WIDTH = 300


def wide(project, **bodies):
    """Each node returns its number, after running the code that is given for it. All note that they ran."""
    nodes = ["SEEN = []"]
    for number in range(WIDTH):
        body = bodies.get(f"n{number}", "pass")
        nodes.append(f"@asset()\ndef n{number}():\n    print('ran {number}')\n    {body}\n    return {number}\n")
    wiring = ", ".join(f"'n{number}': n{number}" for number in range(WIDTH))
    nodes.append(f"@asset(inputs={{{wiring}}})\ndef total(**numbers):\n    return sum(numbers.values())\n")
    project.pipeline("\n".join(nodes))


def each_ran_once(done):
    printed = sorted(text for text in done.stderr.splitlines() if "] ran " in text)
    return printed == sorted(f"[p.py:n{number}] ran {number}" for number in range(WIDTH))


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_each_step_runs_once_and_is_logged_and_cached_as_its_own(project, jobs):
    wide(project)
    done = project.get("total", "-j", jobs, env={"BARCA_LOG": "debug"})
    assert (done.value, done.steps) == (sum(range(WIDTH)), WIDTH + 1)
    assert "in a bundle" in done.stderr
    assert each_ran_once(done)
    assert project.get("total").steps == 0


@pytest.mark.parametrize(("body", "error"), [("1 / 0", "ZeroDivisionError"), ("os._exit(7)", "status 7")])
def test_a_failure_is_blamed_on_its_own_node_and_stops_no_other(project, body, error):
    wide(project, n200=body)
    done = project.get("total", code=1)
    assert done.json["failed_node"] == "p.py:n200"
    assert error in done.json["error"]
    assert each_ran_once(done)
    wide(project)
    assert project.get("total").steps == 2


def test_a_step_sees_nothing_of_those_before_it(project):
    wide(project, **{f"n{number}": "assert not SEEN; SEEN.append(1)" for number in range(200, 210)})
    assert project.get("total", "-j", "1").value == sum(range(WIDTH))


def test_a_slow_step_keeps_none_of_its_bundle_waiting(project):
    marks = {f"n{number}": f"os.mkdir('../{number}')" for number in range(201, WIDTH)}
    waits = f"while not all(os.path.exists(f'../{{n}}') for n in range(201, {WIDTH})): time.sleep(0.01)"
    wide(project, n200=waits, **marks)
    assert each_ran_once(project.get("total", "-j", "2"))


def test_a_slow_step_can_be_interrupted_and_those_before_it_are_kept(project):
    wide(project, n200="time.sleep(60)")
    process = project.start("get", "total", "--json", "-j", "1")
    ran = list(iter(process.stderr.readline, "[p.py:n200] ran 200\n"))
    process.send_signal(signal.SIGINT)
    assert project.finish(process).code == 130
    wide(project)
    assert project.get("total").steps == WIDTH + 1 - len(ran)
