"""Keys that start while other keys of their inputs are still running."""

import pytest

# The key "slow" of `first` ends only once `last` has run for the key "fast".
PIPELINE = """
    KEYS = ["fast", "slow"]

    @asset(partitions={"k": partitions(KEYS)}, track_reads=False)
    def first(k):
        deadline = time.monotonic() + 60
        while k == "slow" and not Path("../fast").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return k + "1"

    @asset(partitions={"k": partitions_from(first)}, inputs={"text": first})
    def middle(k, text):
        return text + "2"

    @asset(partitions={"k": partitions_from(first)}, inputs={"text": middle}, track_reads=False)
    def last(k, text):
        Path("..", k).touch()
        return text + "3"
"""


def test_a_key_runs_through_a_chain_while_another_is_at_its_start(project, executor):
    project.pipeline(PIPELINE)
    done = project.get("last", "-j", "2")
    assert (done.value, done.steps) == ({"k=fast": "fast123", "k=slow": "slow123"}, 6)
    assert project.get("last").steps == 0


def test_keys_that_started_early_say_which_input_changed(project):
    project.pipeline(PIPELINE)
    project.get("last", "-j", "2")
    (project.root.parent / "fast").unlink()
    project.replace("p.py", '"1"', '"one"')
    done = project.get("last", "-j", "2", "--agent")
    assert done.by_name["middle"]["detail"] == "input text changed"
    assert "running p.py:middle: input text changed" in done.stderr


def test_a_key_starts_once_its_inputs_sink_holds_it(project):
    project.pipeline(PIPELINE)
    project.replace("p.py", "def first", '@sink("out/first.json")\ndef first')
    project.replace("p.py", 'text + "2"', 'sorted(os.listdir("out")) and text + "2"')
    assert project.get("last", "-j", "2").value == {"k=fast": "fast123", "k=slow": "slow123"}
    assert len(list((project.root / "out").iterdir())) == 2


def test_a_failed_key_blocks_only_its_own_consumers(project):
    project.pipeline(PIPELINE)
    project.replace("p.py", 'return k + "1"', 'assert k == "fast"\n    return k + "1"')
    done = project.get("last", "-j", "2", code=1)
    assert (done.value, done.steps) == ({"k=fast": "fast123"}, 4)


@pytest.mark.parametrize("lock", ["", ', lock="db"'], ids=["reader without it", "reader with it"])
def test_no_consumer_runs_beside_a_key_that_holds_a_lock(project, lock):
    project.pipeline(f"""
        @asset(partitions={{"k": partitions([1, 2, 3])}}, lock="db", track_reads=False)
        def load(k):
            Path("../open").touch()
            time.sleep(0.2)
            Path("../open").unlink()

        @asset(partitions={{"k": partitions_from(load)}}, inputs={{"_load": load}}, track_reads=False{lock})
        def read(k, _load):
            time.sleep(0.1)
            return Path("../open").exists()
    """)
    assert set(project.get("read", "-j", "2").value.values()) == {False}


def test_the_debug_log_shows_each_decision(project):
    project.pipeline("""
        @asset(partitions={"k": partitions([1, 2])})
        def a(k):
            return Path(f"{k}.txt").read_text()
    """)
    project.write("1.txt", "one"), project.write("2.txt", "two")
    assert "debug" not in project.get("a").stderr
    debug = {"env": {"BARCA_LOG": "debug"}}
    assert "p.py:a: cached, since its signature" in project.get("a", **debug).stderr
    project.write("2.txt", "three")
    for command in ("status", "get"):
        log = project.barca(command, "a", **debug).stderr
        assert "p.py:a[k=1]: cached" in log
        assert "p.py:a[k=2]: must run, since 2.txt changed" in log
