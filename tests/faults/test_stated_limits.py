import resource
import sys

import pytest

HEADER = "from barca import *\n"


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")


def capped(project, *arguments, megabytes=1000):
    limit = (megabytes * 2**20,) * 2
    done = project.finish(project.start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)))
    assert "barca_core/" not in done.stderr
    return done


def test_a_chain_of_10_000_assets_runs_and_is_then_cached(project):
    links = (f"@asset(inputs={{'x': n{place}}})\ndef n{place + 1}(x): return x + 1\n" for place in range(9_999))
    project.write("p.py", HEADER + "@asset\ndef n0(): return 1\n" + "".join(links))
    for steps in (10_000, 0):
        done = capped(project, "get", "n9999", "-o", "value", "--json")
        assert (done.value, done.steps) == (10_000, steps)


def test_an_expression_of_2_500_terms_is_hashed_and_run(project, executor):
    project.write("p.py", HEADER + f"a, b = 1, 2\n@asset\ndef long(): return {' + '.join(['a'] * 2500)}\n")
    assert project.get().value == 2500
    project.replace("p.py", "return a", "return b")
    assert project.get().value == 2501


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("@asset(partitions={'k': partitions(range(10**12))})\ndef f(k): ...", "5,000,000 partition keys"),
        (
            "@asset(partitions={'j': partitions(range(4**11)), 'k': partitions(range(4**11))})\ndef f(j, k): ...",
            "5,000",
        ),
        ("@asset(partitions={'k': partitions(['a'] * 10**9)})\ndef f(k): ...", "5,000,000 partition keys"),
        ("import os\n@asset(partitions={'k': partitions(range(len(os.sep), 10**30))})\ndef f(k): ...", "5,000,000"),
        ("@asset(description='a' * 10**10)\ndef f(): ...", "p.py:2: this argument builds a value of more than"),
        ("@asset\ndef f(): return " + "[" * 5000 + "]" * 5000, "nested"),
        ("@asset\ndef f(): return " + "+a" * 100_000, "p.py"),
        ("@asset\ndef f(): ...\n" + "#" * 2**24, "16 MiB"),
    ],
    ids=["keys", "product", "repeated", "imported", "option", "nesting", "terms", "source"],
)
def test_what_is_beyond_a_limit_is_refused_within_little_memory(project, text, said):
    project.write("p.py", HEADER + text)
    done = capped(project, "get", megabytes=400)
    assert done.code == 2 and said in done.envelope["error"]


def test_running_out_of_memory_is_not_remembered_as_a_mistake_in_the_file(project):
    project.write("p.py", HEADER + "@asset\ndef f(): return 1\n" + f"x = [{'0,' * 150_000}]\n")
    done = capped(project, "get", megabytes=100)
    assert (done.code, done.envelope["error"]) == (3, "barca ran out of memory.")
    assert project.get().value == 1


def test_a_step_that_exceeds_a_memory_cap_fails_alone(project):
    project.write("p.py", HEADER + "@asset\ndef greedy(): return bytearray(2**31)\n@asset\ndef fine(): return 1")
    done = capped(project, "get")
    assert (done.code, done.ran) == (1, ["fine"])
    assert "MemoryError" in done.json["error"]
