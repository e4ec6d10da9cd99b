"""Tiny steps have their inputs loaded and their artifacts written in groups, which nobody should be able to tell."""

import signal

import pytest

KEYS = 300


def keyed(project, first="pass", second="pass"):
    """Two stages of tiny steps, each of which first runs the code that is given for it."""
    project.pipeline(
        f"""
@asset(partitions={{"k": partitions(range({KEYS}))}})
def first(k):
    {first}
    return {{"k": k, "seen": []}}

@asset(partitions={{"k": partitions_from(first)}})
def second(k, first):
    {second}
    return first["k"] + len(first["seen"])

@asset(inputs={{"all": collect(second)}})
def out(all):
    return sum(all)
"""
    )


def artifacts(project, node):
    return sorted((project.root / ".barca/artifacts" / f"p.py--{node}").glob("*.json"))


def test_every_result_has_its_file_when_the_run_ends(project):
    keyed(project)
    assert project.get("-j", "1").value == sum(range(KEYS))
    assert sorted(int(path.read_text()) for path in artifacts(project, "second")) == list(range(KEYS))


@pytest.mark.parametrize("crash", ["os._exit(7)", "os.kill(os.getpid(), 9)"])
def test_the_steps_before_a_crash_keep_their_results(project, crash):
    keyed(project, first=f"k == 150 and os.path.exists('crash') and {crash}")
    project.write("crash", "")
    assert project.get("-j", "1", code=1).json["failed_node"] == "p.py:first[k=150]"
    assert len(artifacts(project, "first")) == KEYS - 1


def test_a_slow_step_keeps_no_earlier_result_back(project):
    waits = "while k == 150 and not os.path.exists('go'): time.sleep(0.01)"
    keyed(project, first=waits)
    process = project.start("get", "-j", "1")
    project.wait_until(lambda: len(artifacts(project, "first")) == 150)
    process.send_signal(signal.SIGINT)
    project.finish(process)
    project.write("go", "")
    done = project.get()
    assert (done.value, done.by_name["first"]["partitions"]["cached"]) == (sum(range(KEYS)), 150)


def test_a_step_that_can_write_no_file_loses_no_earlier_result(project):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    keyed(project, first=f"import resource; k == 150 and ({limit}, time.sleep(0.01))")
    assert "File too large" in project.error("get", "-j", "1", code=3)
    assert len([path for path in artifacts(project, "first") if path.read_text()]) == 150


def test_a_folder_that_takes_no_files_is_an_error_of_the_disk(project):
    folder = ".barca/artifacts/p.py--first"
    keyed(project, first=f"k == 150 and (os.rename({folder!r}, 'moved'), open({folder!r}, 'w').close())")
    assert "p.py--first" in project.error("get", "-j", "1", code=3)


def test_each_key_has_its_own_copy_of_its_input(project):
    keyed(project, second="first['seen'].append(k)")
    assert project.get("-j", "1").value == sum(range(KEYS)) + KEYS


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text('{"k":-1,"seen":[]}')])
def test_a_lost_input_among_many_is_computed_again(project, damage):
    keyed(project)
    project.get()
    [lost] = [path for path in artifacts(project, "first") if '"k":150,' in path.read_text()]
    damage(lost)
    keyed(project, second="k += 0")
    done = project.get("-j", "1")
    assert (done.value, done.by_name["first"]["partitions"]["will_run_keys"]) == (sum(range(KEYS)), ["k=150"])
