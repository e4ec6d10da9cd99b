import inspect
import subprocess
import sys
from textwrap import dedent

import pytest

import barca

PIPELINE = """
    from shapes import Point

    @asset
    def number(): return 1

    @asset(inputs={"number": number})
    def point(number): return Point(number, (2, 3))

    @asset(partitions={"k": partitions([1, 2])})
    def each(k): return {k}

    @task(inputs={"number": number})
    def tell(number): return number + 1

    @asset
    def bad(): raise ValueError("boom")
"""


@pytest.fixture
def script(project):
    """Runs a program, from a folder below the root, and gives the lines that it printed."""
    project.pipeline(PIPELINE)
    project.write("shapes.py", "from typing import NamedTuple\nclass Point(NamedTuple):\n    x: int\n    y: tuple\n")

    def run(text, code=0):
        project.write("scripts/use.py", f"import barca\n{dedent(text)}")
        options = {"cwd": project.root / "scripts", "env": project.env, "timeout": 60}
        done = subprocess.run([sys.executable, "use.py"], capture_output=True, text=True, check=False, **options)
        assert done.returncode == code, done.stderr
        return (done.stderr if code else done.stdout).splitlines()

    return run


def test_a_script_with_no_guard_gets_real_values_and_shares_the_commands_cache(project, script):
    assert script("""
        print(barca.get("point"))
        print(barca.get("each", "../p.py"), barca.get("each", partition={"k": 2}))
        print(barca.run("tell"))
    """) == ["Point(x=1, y=(2, 3))", "{'k=1': {1}, 'k=2': {2}} {'k=2': {2}}", "2"]
    assert project.get("point,each").steps == 0


def test_a_keyword_that_is_none_has_its_default(project, script):
    project.pipeline("@asset\ndef rows(): return [1]\n@check(rows)\ndef sound(rows): return rows", "checked.py")
    assert "CheckFailed" in "".join(script("barca.get('rows', checks=None)", code=1))


def test_a_table_comes_back_as_a_dataframe(project, script):
    project.pipeline("import pandas as pd\n@asset\ndef frame(): return pd.DataFrame({'a': [1]}, index=['x'])", "f.py")
    assert script("frame = barca.get('../f.py')\nprint(type(frame).__name__, frame.to_dict())") == [
        "DataFrame {'a': {'x': 1}}"
    ]


def test_edits_between_calls_are_seen(script):
    assert script("""
        from pathlib import Path
        print(barca.get("point"))
        for path, old, new in (("../p.py", "return 1", "return 7"), ("../shapes.py", "x:", "z:")):
            Path(path).write_text(Path(path).read_text().replace(old, new))
            print(barca.get("point"))
    """) == ["Point(x=1, y=(2, 3))", "Point(x=7, y=(2, 3))", "Point(z=7, y=(2, 3))"]


def test_threads_compute_a_result_once(project, script):
    assert script("""
        from concurrent.futures import ThreadPoolExecutor
        print({*map(repr, ThreadPoolExecutor(4).map(barca.get, ["point"] * 4))})
    """) == ["{'Point(x=1, y=(2, 3))'}"]
    assert project.barca("stats", "point").json["total_runs"] == 1


def test_it_works_as_in_a_notebook_with_a_running_loop_and_no_real_streams(script):
    assert script("""
        import asyncio, io, sys
        async def cell():
            sys.stdin, sys.stdout, sys.stderr = io.StringIO(), io.StringIO(), io.StringIO()
            return barca.get("number")
        print(asyncio.run(cell()), file=sys.__stdout__)
    """) == ["1"]


def test_errors_carry_the_envelope(script):
    assert script("""
        for name in ("bad", "numbr"):
            try:
                barca.get(name)
            except barca.BarcaError as error:
                print(error.kind, error.code, error.node, "boom" in (error.traceback or ""), error.remediation[:12])
    """) == ["step_failed 1 p.py:bad True Steps that f", "usage 2 None False Did you mean"]


def test_an_uncaught_failure_shows_the_steps_own_traceback(script):
    assert any(line.strip() == 'File "p.py", line 20, in bad' for line in script("barca.get('bad')", code=1))


def test_plan_stats_and_history_answer_as_the_commands_do(project, script):
    printed = script("""
        barca.get("number")
        barca.get("number", refresh=["number"])
        for reply in (barca.plan("../p.py"), barca.stats("number", "../p.py"), barca.history(limit=1)):
            print(reply)
    """)
    runs = project.barca("history").json["runs"]
    assert printed == list(map(str, (project.barca("plan").json, project.barca("stats", "number").json, runs[:1])))
    assert [run["triggered_by"] for run in runs] == ["api", "api"]


def test_a_script_defines_steps_and_gets_them_with_no_guard(script, project):
    printed = script("""
        from barca import get as fetch
        RATES = {"a": 2}

        @barca.asset
        def own(): return sum(RATES.values())

        def main(): print(fetch("own"))
        main()
        own_value = barca.get("own")
        with open("after.txt", "a") as file: file.write(str(own_value))

        RATES["b"] = 3
        TRIES = 2
        KEYS = [1]
        KEYS.append(2)

        @barca.asset(inputs={"own_value": own}, partitions={"k": barca.partitions(KEYS)}, retries=TRIES)
        def later(own_value, k): return own_value * k

        for key in KEYS:
            print(barca.get("later", partition={"k": key}))
    """)
    assert printed == ["5", "{'k=1': 5}", "{'k=2': 10}"]
    assert project.read("scripts/after.txt") == "5"
    assert not (project.root / "after.txt").exists()
    assert project.get("later", "--refresh-all").value == {"k=1": 5, "k=2": 10}


def test_what_an_unguarded_script_does_with_its_results_is_no_part_of_a_step(script, project):
    text = """
        import json, logging, sys
        from barca import *

        @asset
        def own(): return json.loads("5") * FACTOR

        own = get("own")
        with open("own.json", "w") as file:
            json.dump(own, file)
        logging.basicConfig()
        print(own, history(1)[0]["steps_executed"])
        FACTOR = 2
        sys.exit(0)
    """
    assert script(text) == ["10 1"]
    assert script(text.replace("own.json", "other.json")) == ["10 0"]
    assert script(text.replace("FACTOR = 2", "FACTOR = 3")) == ["15 1"]


def test_a_function_that_only_shares_a_name_with_a_command_is_part_of_the_pipeline(project):
    for spelling in ("def run(x): ROWS.append(x)", "from helper import run", "from helper import *"):
        project.write("helper.py", "ROWS = []\ndef run(x): ROWS.append(x)")
        project.pipeline(f"from helper import ROWS\n{spelling}\n@asset\ndef a(): return ROWS\nrun(1)")
        assert project.get("a").value == [1]


def test_a_call_that_a_step_depends_on_fails_and_does_not_hang(script):
    text = "LIMIT = barca.get('number')\n@barca.asset\ndef own(): return LIMIT\nbarca.get('own')"
    assert '__name__ == "__main__"' in "\n".join(script(text, code=1))


@pytest.mark.parametrize("decorator", [barca.asset, barca.sensor, barca.task])
def test_decorators_return_the_function_itself(decorator):
    def function(x: int) -> str: ...

    assert decorator(function) is decorator(name="n")(function) is function
    assert str(inspect.signature(function)) == "(x: int) -> str"


@pytest.mark.parametrize(
    "options",
    [{"refresh": True}, {"refresh": [len]}, {"partition": 1}, {"partition": {1: 1}}, {"batch": 1.5}, {"env": 3}],
    ids=str,
)
def test_a_keyword_of_the_wrong_type_is_a_usage_error(project, monkeypatch, options):
    monkeypatch.chdir(project.root)
    with pytest.raises(barca.BarcaError, match=f"{next(iter(options))}=.* is not valid") as raised:
        barca.get("number", **options)
    assert raised.value.kind == "usage"
