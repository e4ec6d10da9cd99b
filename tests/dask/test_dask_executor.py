"""Steps on a local Dask cluster, and on a scheduler whose workers start in empty folders. All of it is on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("barca_dask.executor")

DASK = str(Path(sys.executable).with_name("dask"))
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder, workers=("one", "two")):
        self.folder = folder
        self.processes = {}
        file = folder / "scheduler.json"
        self.start("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(file))
        self.workers = workers
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.processes["scheduler"].poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]
        for name in self.workers:
            options = "--no-nanny", "--nthreads", "1", "--local-directory", "."
            self.start(name, "worker", self.address, *options)
        for name in self.workers:
            while "Registered to" not in (folder / f"{name}.log").read_text():
                assert self.processes[name].poll() is None
                time.sleep(0.05)

    def start(self, name, *arguments):
        (self.folder / name).mkdir()
        with open(self.folder / f"{name}.log", "w") as log:
            self.processes[name] = subprocess.Popen(
                [DASK, *arguments, *LOOPBACK],
                cwd=self.folder / name,
                env={**os.environ, "PLACE": name, "PYTHONDONTWRITEBYTECODE": ""},
                stdout=log,
                stderr=log,
            )

    def close(self):
        for process in self.processes.values():
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def joined(project, cluster, tmp_path):
    """A project whose steps go to the cluster. They may read PLACE to tell where they ran."""
    project.write("barca.toml", '[cache]\nignore_env = ["PLACE", "PASSWORD"]\n')
    project.env |= {"BARCA_EXECUTOR": "dask", "DASK_SCHEDULER_ADDRESS": cluster.address, "PLACE": "here"}
    project.env["BARCA_REMOTE_URI"] = str(tmp_path / "remote")
    return project


MIXED = """
    from helpers import Point, square

    @asset(partitions={"n": partitions(range(30))}, batch=7)
    def points(n):
        return {each: Point(each) for each in n}

    @asset(partitions={"n": partitions_from(points)})
    def rows(n, points):
        return list(range(points.x * 200))

    @asset(inputs={"rows": collect(rows)}, env=["UNIT"])
    def total(rows):
        print("adding up")
        squares = parallel(*[partial(square, n) for n in range(4)])
        return [sum(map(len, rows)), squares, os.environ["UNIT"]]
"""
HELPERS = """
    from dataclasses import dataclass

    @dataclass
    class Point:
        x: int

    def square(n):
        return n * n
"""


def test_every_executor_gives_the_same_values_and_serves_the_others(new_project, cluster, tmp_path):
    ways = {
        "pool": {"BARCA_EXECUTOR": "pool"},
        "local dask": {"BARCA_EXECUTOR": "dask"},
        "dask": {"BARCA_EXECUTOR": "dask", "DASK_SCHEDULER_ADDRESS": cluster.address},
        "subprocess": {"BARCA_EXECUTOR": "subprocess"},
    }
    expected = [87_000, [0, 1, 4, 9], "kg"]
    for name, way in ways.items():
        project = new_project(name)
        project.pipeline(MIXED)
        project.write("helpers.py", HELPERS)
        project.env["UNIT"] = "kg"
        if name in ("dask", "subprocess"):
            project.env["BARCA_REMOTE_URI"] = str(tmp_path / "remote")
        if name == "subprocess":
            assert project.get("total", env=way).steps == 0
        done = project.get("total", "--refresh", "total", env=way)
        assert (done.value, done.json["warnings"]) == (expected, []), name
        assert done.steps == (1 if name == "subprocess" else 61)
        assert "adding up" in done.stderr
        for other in ways.values():
            again = project.get("total", env=other)
            assert (again.value, again.steps) == (expected, 0)


def test_workers_get_declared_variables_only_and_large_results_skip_this_machine(joined):
    joined.pipeline("""
        @asset()
        def big():
            return list(range(50_000))

        @asset(inputs={"big": big})
        def seen(big):
            return [len(big), os.environ["PLACE"] in ("one", "two"), os.environ.get("PASSWORD")]
    """)
    assert joined.get("seen", env={"PASSWORD": "hunter2"}).value == [50_000, True, None]
    assert not (joined.root / ".barca/artifacts/p.py--big").exists()
    done = joined.get("big")
    assert (done.steps, len(done.value)) == (0, 50_000)


def test_a_step_that_needs_the_checkout_runs_beside_it(joined):
    joined.write("data/a.txt", "apple")
    joined.write("../beside/b.txt", "berry")
    joined.pipeline("""
        def names():
            return [path.name for path in Path("data").glob("*")]

        @asset()
        def opens():
            return Path("data/a.txt").read_text()

        @asset()
        def climbs():
            return (Path(__file__).parent.parent / "beside/b.txt").exists()

        @asset()
        def variable():
            return os.environ.get("FLAVOUR")

        @asset()
        def writes():
            with open("log.txt", "a") as log:
                log.write("line")

        @asset()
        def branches():
            return parallel(names)

        @asset(inputs={"a": opens, "b": climbs, "c": variable, "d": writes, "e": branches})
        def out(a, b, c, d, e):
            return [a, b, c, d, e]
    """)
    joined.env["FLAVOUR"] = "mint"
    done = joined.get("out")
    assert (done.value, done.steps, joined.read("log.txt")) == (["apple", True, "mint", None, [["a.txt"]]], 6, "line")
    assert [warning["kind"] for warning in done.json["warnings"]] == ["ran_locally"] * 5
    assert joined.get("out").steps == 0
    joined.write("data/a.txt", "apricot")
    done = joined.get("out")
    assert (done.value[0], done.json["warnings"]) == ("apricot", [])


def test_programs_and_other_package_versions_keep_a_step_off_the_workers(joined, tmp_path):
    joined.write("data.txt", "apple")
    joined.write("../site-packages/fruit.py", "NAME = 'pear'")
    joined.install("../site-packages", "fruit", "1.0")
    joined.pipeline("""
        import subprocess

        @asset()
        def in_root():
            return subprocess.getoutput("cat data.txt")

        @asset()
        def elsewhere():
            return subprocess.check_output("echo $PLACE", shell=True, cwd="/", text=True).strip() != "here"

        @asset()
        def versioned():
            import fruit
            return fruit.NAME

        @asset(inputs={"a": in_root, "b": elsewhere, "c": versioned})
        def out(a, b, c):
            return [a, b, c]
    """)
    done = joined.get("out", env={"PYTHONPATH": str(tmp_path / "site-packages")})
    assert done.value == ["apple", True, "pear"]
    assert "it needs fruit 1.0, and a worker has none" in done.stderr


def test_failures_timeouts_and_retries_are_as_they_are_locally(joined):
    joined.pipeline("""
        @asset(retries=2)
        def broken():
            print("trying")
            raise ValueError("no good")

        @asset(timeout_seconds=0.3)
        def slow():
            time.sleep(60)
    """)
    done = joined.barca("get", "broken,slow", "--json", code=1)
    assert done.stderr.count("trying") == 2
    assert 'File "p.py", line 8, in broken' in done.envelope["traceback"]
    assert "timed out after 0.3 s" in done.stdout


def test_cancelling_lets_the_step_clean_up(joined, tmp_path):
    joined.pipeline(f"""
        @asset()
        def waits():
            try:
                Path({str(tmp_path / "began")!r}).touch()
                time.sleep(60)
            finally:
                Path({str(tmp_path / "cleaned")!r}).touch()
    """)
    process = joined.start("get", "waits")
    joined.wait_until((tmp_path / "began").exists)
    process.send_signal(signal.SIGINT)
    assert joined.finish(process).code == 130
    assert (tmp_path / "cleaned").exists()


def test_a_cluster_needs_a_remote(joined):
    joined.pipeline("@asset()\ndef one():\n    return 1\n")
    assert "BARCA_REMOTE_URI" in joined.error("get", env={"BARCA_REMOTE": "off"})


def test_a_sql_file_runs_on_the_cluster(joined):
    joined.pipeline("""
        @asset(partitions={"n": partitions([1, 2])})
        def part(n):
            return {"square": n * n}

        @asset(inputs={"rows": asset_ref("total.sql")})
        def shown(rows):
            return int(rows.total[0])
    """)
    joined.write("total.sql", "-- @asset\nselect sum(n * square) as total from part")
    done = joined.get("shown")
    assert (done.value, done.json["warnings"]) == (9, [])


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_scheduler_ends_the_command_with_an_error_that_names_it(joined, tmp_path, how):
    (tmp_path / "own").mkdir()
    own = Cluster(tmp_path / "own", ["one"])
    joined.env["DASK_SCHEDULER_ADDRESS"] = own.address
    joined.write("barca.toml", "[plugins.dask]\nwait_seconds = 3\n")
    joined.pipeline(f"""
        @asset
        def slow():
            Path({str(tmp_path / "began")!r}).touch()
            time.sleep(60)
    """)
    try:
        process = joined.start("get", "slow", "--json")
        joined.wait_until((tmp_path / "began").exists)
        own.processes["scheduler"].send_signal(how)
        began = time.monotonic()
        done = joined.finish(process)
    finally:
        own.close()
    assert time.monotonic() - began < 15
    assert (done.code, "Traceback" in done.stderr) == (3, False), done.stderr
    assert f"scheduler at {own.address} was lost" in done.envelope["error"]


def test_a_killed_worker_costs_its_step_one_attempt(joined, cluster, tmp_path):
    """Last, since it leaves the cluster one worker short."""
    joined.pipeline(f"""
        @asset(partitions={{"n": partitions(range(6))}}, retries=2)
        def part(n):
            if os.environ["PLACE"] == "two":
                Path({str(tmp_path / "began")!r}).touch()
                time.sleep(60)
            return [n] * 5000

        @asset(inputs={{"parts": collect(part)}})
        def total(parts):
            return sum(map(sum, parts))
    """)
    process = joined.start("get", "total", "-o", "value", "--json")
    joined.wait_until((tmp_path / "began").exists)
    cluster.processes["two"].kill()
    done = joined.finish(process)
    assert (done.code, done.value) == (0, 75_000), done.stderr
    assert "attempt 1 of 2 failed: its worker was lost" in done.stderr
