import os
import subprocess
import sys

import pytest

HALF = """
    @asset(partitions={"k": partitions(["a", "b", "c"])})
    def half(k):
        assert k != "b" or not os.environ.get("BREAK")
        return k

    @asset(partitions={"k": partitions_from(half)})
    def below(k, half): return half * 2
"""


def test_a_run_in_which_a_key_fails_gives_the_other_keys(project):
    project.pipeline(HALF)
    project.write("barca.toml", '[cache]\nignore_env = ["BREAK"]')
    failing = {"code": 1, "env": {"BREAK": "1"}}
    done = project.get("below", **failing)
    assert done.value == {"k=a": "aa", "k=c": "cc"}
    assert done.by_name["half"]["partitions"]["will_run_keys"] == ["k=a", "k=b", "k=c"]
    project.get("below")
    targets = project.get("half,below", "--refresh", "half", **failing).json["targets"]
    assert [(each["status"], list(each["final_output"])) for each in targets.values()] == [
        ("failed", ["k=a", "k=c"])
    ] * 2


@pytest.mark.parametrize(("target", "code"), [("good", 0), ("bad", 1), ("neither", 2)])
def test_the_exit_status_holds_when_nobody_reads_the_output(project, target, code):
    project.pipeline("@asset\ndef good(): return 1\n@asset\ndef bad(): raise ValueError")
    reading, writing = os.pipe()
    os.close(reading)
    process = project.start("get", target, stdout=writing, stderr=writing)
    os.close(writing)
    assert process.wait(60) == code


def test_commands_that_a_server_cannot_answer_say_that_they_work_here(project):
    project.pipeline("@asset\ndef a(): return 1")
    project.write("barca.toml", '[server]\nurl = "http://127.0.0.1:1"')
    for words in (["graph"], ["plan"], ["sql", "select 1"]):
        assert "not on the server" in project.barca(*words).stderr
    assert not project.barca("list", "--local").stderr


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no such names")
def test_a_file_whose_name_is_not_text_stops_only_what_needs_it(project):
    project.pipeline("@asset\ndef a(): return 1")
    project.pipeline("@asset\ndef b(): return 2", os.fsdecode(b"caf\xe9.py"))
    assert "not valid UTF-8" in project.error("get", "b")
    assert project.get("a").value == 1


def test_a_helper_may_have_the_name_of_a_library_that_is_watched(project):
    project.write("random.py", "DIE = 4")
    project.pipeline("import random\n@asset\ndef a(): return random.DIE")
    assert project.get("a").value == 4


def test_help_as_a_word_and_python_dash_m(project):
    done = subprocess.run([sys.executable, "-m", "barca", "help", "get"], capture_output=True, text=True, check=True)
    assert done.stdout == project.barca("get", "--help").stdout


def test_a_value_given_to_a_table_of_settings_is_explained(project):
    project.write("barca.toml", "cache = false")
    assert "Write [cache]" in project.error("list")
