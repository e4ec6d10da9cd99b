from collections import Counter

import pytest
from mishaps import HALF_WRITTEN, artifacts, calls, pipeline, query, together, wait_for_call

DIAMOND = """
@asset
def raw():
    note("raw"); time.sleep(0.2)
    return 1
@asset(inputs={"x": raw}, partitions={"k": partitions(range(3))})
def keyed(x, k):
    note(f"keyed {k}")
    return x + k
@asset(inputs={"xs": collect(keyed)})
def total(xs):
    note("total")
    return sum(xs)
"""


def counts(project):
    """How often steps were called since the last look."""
    found = Counter(calls(project))
    project.write("calls.log", "")
    return len(found), max(found.values(), default=0)


def test_eight_commands_compute_each_result_once_cold_edited_and_lost(project):
    pipeline(project, DIAMOND)
    eight = ["get total"] * 8
    assert ([done.value for done in together(project, *eight)], counts(project)) == ([6] * 8, (5, 1))
    project.replace("p.py", "return 1", "return 2")
    assert ([done.value for done in together(project, *eight)], counts(project)) == ([9] * 8, (5, 1))
    for path in artifacts(project):
        path.unlink()
    assert ([done.value for done in together(project, *eight)], counts(project)) == ([9] * 8, (5, 1))
    assert query(project, "SELECT DISTINCT status FROM runs") == [("success",)]


def test_refreshes_that_change_the_value_race_with_plain_gets_and_settle(project):
    pipeline(project, DIAMOND.replace("return 1", "return time.time_ns()").replace("0.2", "0.02"))
    project.get("total")
    finished = together(project, *["get raw,total --refresh raw", "get raw,total"] * 4)
    for done in (*finished, project.get("raw,total")):
        targets = done.json["targets"]
        assert targets["total"]["final_output"] == 3 * targets["raw"]["final_output"] + 3
    assert project.get("total").steps == 0


def test_commands_share_a_node_of_several_pages_of_keys(project):
    pipeline(
        project,
        """
        @sensor
        def source(): return {k: int(Path("n").read_text()) * (k % 700 == 0) for k in range(2100)}
        @asset(partitions={"k": partitions_from(source)}, batch=500)
        def keyed(k, source):
            note("\\n".join(map(str, k)))
            return source
        @asset(inputs={"xs": collect(keyed)})
        def total(xs): return sum(xs)
        """,
    )
    for n, changed in ((1, 2100), (2, 3), (1, 0)):
        project.write("n", str(n))
        narrow, *whole = together(project, "get keyed --partition k=700,3", *["get total"] * 3)
        assert (narrow.value, [done.value for done in whole]) == ({"k=3": 0, "k=700": n}, [3 * n] * 3)
        assert counts(project) == (changed, min(changed, 1))


def test_overlapping_selections_share_keys_and_disjoint_ones_do_not_wait(project):
    pipeline(
        project,
        """
        @asset(partitions={"k": partitions(list("abcd"))})
        def keyed(k):
            hold("go") if k == "a" else note(k)
            return k
        """,
    )
    project.write("barca.toml", '[cache]\nignore_files = ["go"]')
    first = project.start("get", "keyed", "--partition", "k=a,b")
    wait_for_call(project, "holding go")
    assert project.get("keyed", "--partition", "k=d").value == {"k=d": "d"}
    second = project.start("get", "keyed", "--partition", "k=a,c")
    assert "waiting for p.py:keyed" in second.stderr.readline()
    project.write("go", "")
    assert [project.finish(command).steps for command in (first, second)] == [2, 1]
    assert project.get("keyed").steps == 0


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_the_claim_of_a_command_that_ends_is_taken_over(project, how):
    pipeline(project, "@asset\ndef slow():\n    hold('go')\n    return 1")
    holder = project.start("get")
    wait_for_call(project, "holding go")
    impatient, patient = project.start("get"), project.start("get", "-o", "value", "--json")
    assert all("waiting for p.py:slow" in command.stderr.readline() for command in (impatient, patient))
    impatient.terminate()
    assert project.finish(impatient).code == 130
    getattr(holder, how)()
    project.wait_until(lambda: len(calls(project)) == 2)
    project.write("go", "")
    assert project.finish(patient).value == 1


def test_the_first_result_of_a_manual_asset_is_pinned_once(project):
    project.pipeline("@asset(freshness=Manual)\ndef model():\n    time.sleep(0.2)\n    return time.time()")
    assert {done.value for done in together(project, *["get model"] * 4)} == {project.get("model").value}


def test_a_pin_made_by_another_command_meanwhile_is_not_replaced(project):
    pipeline(
        project,
        """
        @asset
        def gate(): hold("go"); return "old"
        @asset(freshness=Manual, inputs={"x": gate})
        def model(x): return x
        """,
    )
    slow = project.start("get", "model", "-o", "value", "--json")
    wait_for_call(project, "holding go")
    project.replace("p.py", 'hold("go"); return "old"', 'return "new"')
    assert project.get("model").value == "new"
    project.write("go", "")
    assert project.finish(slow).value == project.get("model").value == "new"


def test_keys_that_two_commands_pin_at_once_both_stay_pinned(project):
    pipeline(
        project,
        """
        @asset(freshness=Manual, partitions={"k": partitions(["a", "b"])})
        def model(k):
            if k == "a": hold("go")
            return "first"
        """,
    )
    slow = project.start("get", "model", "--partition", "k=a")
    wait_for_call(project, "holding go")
    project.get("model", "--partition", "k=b")
    project.write("go", "")
    assert project.finish(slow).code == 0
    project.replace("p.py", "first", "second")
    assert project.get("model").value == {"k=a": "first", "k=b": "first"}


def test_identical_functions_in_two_files_do_not_deadlock(project):
    for name in ("a.py", "b.py"):
        pipeline(project, "@asset\ndef twin():\n    note('twin'); time.sleep(0.1)\n    return 1", name)
    finished = together(project, "get a.py:twin,b.py:twin", "get b.py:twin,a.py:twin")
    assert [target["final_output"] for done in finished for target in done.json["targets"].values()] == [1] * 4
    assert calls(project) == ["twin"]


def test_refreshing_an_identical_function_leaves_the_pin_of_its_twin(project):
    project.pipeline("@asset\ndef rate(): return time.time()", "a.py")
    project.pipeline("@asset(freshness=Manual)\ndef rate(): return time.time()", "b.py")
    pinned = project.get("a.py:rate").value
    assert project.get("b.py:rate").value == pinned
    assert project.get("a.py:rate", "--refresh", "a.py:rate").value != pinned
    project.barca("gc", "--max-size", "0")
    assert project.get("b.py:rate").value == pinned


def test_a_command_says_that_it_waits_for_a_lock_and_takes_it_from_a_dead_one(project):
    pipeline(project, "@task(lock='db')\ndef first(): hold('never')\n@task(lock='db')\ndef second(): return 2")
    holder = project.start("run", "first")
    wait_for_call(project, "holding never")
    waiter = project.start("run", "second")
    assert "waiting for the lock db" in waiter.stderr.readline()
    holder.kill()
    assert project.finish(waiter).value == 2


def most_at_once(project):
    running = most = 0
    for change in calls(project):
        running += int(change)
        most = max(most, running)
    return most


def test_a_lock_holds_across_commands_and_environments(project):
    text = "@task(lock='db', partitions={'k': partitions([1, 2])})\ndef write(k): note(1); time.sleep(0.05); note(-1)"
    pipeline(project, text)
    together(project, "run write -j 2", "run write -j 2", "run write --env dev")
    assert (len(calls(project)), most_at_once(project)) == (12, 1)


def test_weights_stay_within_the_capacity_and_a_heavier_step_runs_alone(project):
    text = "@asset(weight={0})\ndef step{1}(): note({2}); time.sleep(0.1{1}); note(-{2})\n"
    weights = [1, 2, 9, 2, 1, 1]
    pipeline(project, "".join(text.format(weight, place, min(weight, 3)) for place, weight in enumerate(weights)))
    assert project.get("-j", "4", env={"BARCA_CAPACITY": "3"}).steps == 6
    assert most_at_once(project) <= 3


def test_looking_at_a_project_does_not_disturb_a_result_being_written(project):
    pipeline(project, HALF_WRITTEN + '@asset(partitions={"k": partitions([os.name])})\ndef keyed(k): return k')
    command = project.start("get", "big")
    wait_for_call(project, "holding go")
    project.barca("status")
    project.barca("gc", "--max-size", "0")
    project.write("go", "")
    assert project.finish(command).code == 0


def test_a_run_of_many_new_nodes_still_finds_what_another_command_stores_meanwhile(project):
    many = "".join(f"@asset\ndef n{number}():\n    note('n{number}')\n" for number in range(40))
    slow = "@sensor\ndef polled():\n    os.path.exists('second') or hold('go')\n    return 1\n"
    pipeline(project, f"{many}{slow}@asset(inputs={{'x': polled}})\ndef late(x):\n    note('late')\n")
    first = project.start("get", "-j", "2")
    project.wait_until(lambda: len(calls(project)) == 41)
    project.write("second", "")
    project.get("late")
    project.write("go", "")
    assert (project.finish(first).code, calls(project).count("late")) == (0, 1)
