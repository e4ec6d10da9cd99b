import json
import re
import subprocess
import sys

import pytest

PIPELINE = """
@asset()
def readings():
    return [{"t": 4}, {"t": 5}, {"t": 9}]

@asset(inputs={"rows": readings})
def overview(rows):
    return {"n": len(rows), "sum": sum(row["t"] for row in rows)}
"""


def test_a_file_gets_every_asset_and_points_at_the_last(project, executor):
    project.pipeline(PIPELINE)
    done = project.barca("get", "p.py")
    pointer = done.value["_barca_artifact"]
    assert done.ran == ["overview", "readings"]
    assert pointer["path"] == f".barca/artifacts/p.py--overview/{done.by_name['overview']['run_hash']}.json"
    assert json.loads(project.read(pointer["path"])) == {"n": 3, "sum": 18}
    assert (pointer["format"], pointer["size_bytes"]) == ("json", len(project.read(pointer["path"])))
    assert project.barca("get", "p.py", "--pretty").stdout.splitlines()[-1] == pointer["path"]


def test_an_edit_reruns_the_asset_and_what_is_below_it(project, executor):
    project.pipeline(PIPELINE)
    assert project.get("overview", "p.py").steps == 2
    assert project.get("overview", "p.py").steps == 0
    project.replace("p.py", "len(rows)", "len(rows) * 10")
    assert project.get("overview").ran == ["overview"]
    project.replace("p.py", '{"t": 9}', '{"t": 1}')
    done = project.get("overview")
    assert done.value == {"n": 30, "sum": 10}
    assert [step["detail"] for step in done.json["steps"]] == ["p.py:readings changed", "input rows changed"]


def test_a_decorated_function_is_still_a_plain_function(project):
    project.pipeline(PIPELINE)
    script = "from p import overview; print(overview([{'t': 2}]))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project.root) == b"{'n': 1, 'sum': 2}\n"


def test_independent_assets_run_at_once_in_separate_processes(project, executor):
    project.pipeline("""
        def meet(mine, theirs):
            Path(mine).touch()
            while not Path(theirs).exists():
                time.sleep(0.01)
            return os.getpid()

        @asset(timeout_seconds=60)
        def left():
            return meet("left", "right")

        @asset(timeout_seconds=60)
        def right():
            return meet("right", "left")
    """)
    pids = json.loads(project.barca("get", "left,right", "-o", "value", "-j", "2").stdout)
    assert pids["left"] != pids["right"]


@pytest.mark.parametrize(("name", "processes"), [("pool", 1), ("subprocess", 3)])
def test_only_the_pool_reuses_a_process(project, name, processes):
    project.pipeline("""
        @asset(partitions={"k": partitions([1, 2, 3])})
        def pid(k):
            return os.getpid()
    """)
    assert len(set(project.get("pid", "--executor", name, "-j", "1").value.values())) == processes


def test_the_format_follows_the_value(project, executor):
    project.pipeline("""
        @asset()
        def plain():
            return {"a": [1]}

        @asset()
        def table():
            import pyarrow
            return pyarrow.table({"a": [1]})

        @asset()
        def other():
            return {1, 2}
    """)
    targets = project.barca("get", "plain,table,other").json["targets"]
    paths = [target["final_output"]["_barca_artifact"]["path"] for target in targets.values()]
    assert [path.rpartition(".")[2] for path in paths] == ["json", "parquet", "pkl"]
    assert project.read(".barca/.gitignore") == "*\n"


def test_each_environment_has_its_own_cache(project, executor):
    project.pipeline(PIPELINE)
    assert project.get("overview").steps == 2
    done = project.barca("get", "overview", "--env", "prod")
    assert done.steps == 2
    assert done.value["_barca_artifact"]["path"].startswith(".barca/envs/prod/artifacts/")
    assert (project.root / ".barca/envs/prod/metadata.db").exists()
    assert project.get("overview", env={"BARCA_ENV": "prod"}).steps == 0


def test_a_project_of_several_files_works_from_any_folder(project, executor):
    project.write("tools.py", "def keep(xs):\n    return [x for x in xs if x]\ndef spare():\n    return 1\n")
    project.pipeline(
        "from tools import keep\n@asset()\ndef kept():\n    assert Path('barca.toml').exists()\n"
        "    return keep([3, 0, 4])\n",
        "flows/first.py",
    )
    project.pipeline(
        "from flows.first import kept\n@asset(inputs={'xs': kept})\ndef count(xs):\n    return len(xs)\n",
        "flows/second.py",
    )
    done = project.get("count", cwd="flows")
    assert (done.value, [step["id"] for step in done.json["steps"]]) == (
        2,
        ["flows/first.py:kept", "flows/second.py:count"],
    )
    assert project.get("flows/second.py:count", "flows/").steps == 0
    assert project.barca("get", "count", "-o", "path", cwd="flows").stdout.startswith("../.barca/")
    project.replace("tools.py", "return 1", "return 2")
    assert project.get("count").steps == 0
    project.replace("tools.py", " if x", "")
    done = project.get("count")
    assert (done.value, done.by_name["kept"]["detail"]) == (3, "tools.py:keep changed")


def test_a_task_always_runs_and_its_prints_carry_its_name(project, executor):
    project.pipeline(PIPELINE + "@task(inputs={'o': overview})\ndef tell(o):\n    print('Sum:', o['sum'])\n")
    assert project.barca("run", "tell").steps == 3
    done = project.barca("run", "tell", "p.py", "--pretty")
    assert done.stderr.startswith("[p.py:tell] Sum: 18\n")
    assert "[barca] 1/3 steps | done in" in done.stderr
    assert re.fullmatch(r"Run \w{12} \| ran 'tell' in [\d.]+s \(1 step\)\n\nValue:\nnull\n", done.stdout)
    bare = project.barca("get")
    assert "tell" in bare.stderr
    assert "tell" not in bare.by_name


def test_an_underscore_input_only_orders(project, executor):
    project.pipeline("""
        @task()
        def first():
            Path("mark").touch()
            return "unseen"

        @task(inputs={"_after": first})
        def second(_after):
            return [_after, Path("mark").exists()]
    """)
    done = project.barca("run", "second")
    assert (done.value, done.json["warnings"]) == ([None, True], [])


def test_an_unused_input_is_warned_about(project):
    project.pipeline(PIPELINE + "@asset(inputs={'raw': readings})\ndef idle(raw):\n    return 1\n")
    done = project.get("idle")
    [warning] = done.json["warnings"]
    assert (warning["kind"], warning["node"], warning["param"]) == ("unused_input", "p.py:idle", "raw")
    assert warning["message"] in done.stderr


def test_the_annotation_picks_the_reader(project, executor):
    project.pipeline("""
        import duckdb, polars as pl, pyarrow

        @asset()
        def table():
            return pyarrow.table({"a": [1, 2]})

        @asset(inputs={"a": table, "b": table, "c": table, "d": table, "e": table})
        def kinds(a, b: pl.DataFrame, c: pl.LazyFrame, d: pyarrow.Table, e: duckdb.DuckDBPyRelation):
            viewed = duckdb_connection().sql("select sum(a) from e").fetchall()[0][0]
            types = map(type, (a, b, c, d, e))
            return [t.__module__.strip("_").split(".")[0] + " " + t.__name__ for t in types] + [viewed]
    """)
    kinds = ["pandas DataFrame", "polars DataFrame", "polars LazyFrame", "pyarrow Table", "duckdb DuckDBPyRelation"]
    assert project.get("kinds").value == [*kinds, 3]
    assert project.get("table").value == [{"a": 1}, {"a": 2}]


def test_a_failure_spares_what_does_not_depend_on_it(project, executor):
    project.pipeline("""
        @asset()
        def bad():
            raise ValueError("boom")

        @asset(inputs={"x": bad})
        def below(x):
            return x

        @asset()
        def good():
            return 3
    """)
    done = project.get("below,good", "-j", "1", code=1)
    failure = {"status": "failed", "failed_node": "p.py:bad", "error": "ValueError: boom"}
    assert done.json["targets"] == {"below": failure, "good": {"status": "success", "final_output": 3}}
    assert failure.items() <= done.json.items()
    assert [step["status"] for step in done.json["steps"]] == ["failed", "skipped", "ran"]
    assert {"kind": "step_failed", "code": 1, "node": "p.py:bad"}.items() <= done.envelope.items()
    assert 'File "p.py", line 7, in bad' in done.envelope["traceback"]
    assert project.get("good").steps == 0


def test_a_cached_get_starts_no_worker_and_imports_no_data_library(project):
    project.pipeline("""
        import pandas
        with open("imports", "a") as file:
            file.write(".")

        @asset(partitions={"k": partitions([n * 2 for n in range(2)])})
        def frame(k):
            return pandas.DataFrame({"k": [k]})
    """)
    project.barca("get", "frame", "--dry-run")
    project.barca("status")
    assert not (project.root / "imports").exists()
    project.barca("get", "frame", "-j", "1")
    done = project.barca("get", "frame", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "barca_core.cache.decision" in imported
    assert not imported & {"pandas", "pyarrow", "typer", "barca_core.scheduler.pool", "barca_core.worker"}
    assert (done.steps, project.read("imports")) == (0, ".")


def test_a_second_word_that_looks_like_a_path_is_not_taken_for_a_target(project):
    project.pipeline("@asset\ndef one():\n    return 1\n", "flows/p.py")
    assert "a folder with a / after it" in project.error("get", "one", "flows")
    assert "'notes.txt' is no file that barca reads" in project.error("get", "one", "notes.txt")
    assert project.error("get", "one", "two").endswith("Run: barca get one,two")
