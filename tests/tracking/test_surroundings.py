"""The time zone, the root's own path, and what changes under a running step."""

import json
import shutil

import pytest

MIDNIGHT = 1747699200
NO_KERNEL = {"BARCA_KERNEL_TRACKING": "0"}


def steps(project, bodies, imports=""):
    project.pipeline(
        imports + "\n" + "".join(f"@asset()\ndef {name}():\n return {body}\n" for name, body in bodies.items())
    )


def test_the_zone_counts_for_just_the_steps_that_convert_with_it(project):
    local = {
        "day": f"date.fromtimestamp({MIDNIGHT}).day",
        "hour": f"datetime.fromtimestamp({MIDNIGHT}).hour",
        "instant": "datetime(2025, 5, 20).timestamp()",
        "converted": f"datetime.fromtimestamp({MIDNIGHT}, UTC).astimezone().hour",
        "broken_down": f"time.localtime({MIDNIGHT}).tm_hour",
        "inherited": "OFFSET",
        "subclass": f"type(type('Moment', (datetime,), {{}}).fromtimestamp({MIDNIGHT})).__name__",
    }
    universal = {
        "aware": f"datetime.fromtimestamp({MIDNIGHT}, tz=UTC).astimezone(UTC).timestamp()",
        "formatted": "datetime(2025, 5, 20).strftime('%F')",
        "logged": "logging.Formatter('%(asctime)s').format(logging.makeLogRecord({})) and 1",
    }
    imports = "import logging\nfrom datetime import UTC, date, datetime\nOFFSET = time.localtime(0).tm_hour"
    steps(project, local | universal, imports)
    assert project.get("subclass", env={"TZ": "UTC"}).value == "Moment"
    project.get(env={"TZ": "UTC"})
    assert project.get(env={"TZ": "Etc/UTC"}).ran == []
    assert project.get(env={"TZ": "EST5"}).ran == sorted(local)
    assert project.get("day", env={"TZ": "EST5"}).value == 19
    project.write("barca.toml", '[cache]\nignore_env = ["TZ"]')
    project.get(env={"TZ": "CET-1"})
    assert project.get(env={"TZ": "JST-9"}).ran == []


def test_a_result_with_the_roots_path_is_not_served_in_another_folder(project, new_project):
    with_path = {
        "text": "os.path.abspath('a')",
        "path": "{'a': Path('a').resolve()}",
        "array": "np.array([os.getcwd()])",
        "frame": "pd.DataFrame({'name': ['a', __file__, 'z'] * 50})",
        "categories": "pd.DataFrame({'name': pd.Categorical([__file__])})",
        "lazy": "pl.LazyFrame({'names': [[__file__]]})",
    }
    without = {
        "relative": "[Path('a'), Path(__file__).name]",
        "plain_frame": "pd.DataFrame({'name': [Path(__file__).name]})",
        "plain_lazy": "pl.LazyFrame({'name': ['a']})",
    }
    steps(project, with_path | without, "import numpy as np, pandas as pd, polars as pl")
    project.get()
    assert project.get().ran == []
    moved = new_project("moved")
    shutil.copytree(project.root, moved.root, dirs_exist_ok=True)
    assert moved.get().ran == sorted(with_path)
    assert moved.get("text").value == str(moved.root / "a")


def test_a_package_that_is_upgraded_during_a_run_is_not_filed_under_the_old_version(project, new_project):
    site = new_project("site")
    project.env |= {"PYTHONPATH": str(site.root), "PYTHONDONTWRITEBYTECODE": "1"}

    def install(version):
        for info in site.root.glob("*.dist-info"):
            shutil.rmtree(info)
        site.install(".", "lib", version)
        site.write("lib.py", f"VERSION = {version}")

    project.pipeline("""
        @sensor()
        def gate():
            Path("waiting").touch()
            while not os.path.exists("go"):
                time.sleep(0.02)
            return 1
        @asset(inputs={"_gate": gate})
        def out(_gate):
            import lib
            return lib.VERSION
    """)
    install(1)
    command = project.start("get", "out", "-o", "value")
    project.wait_until("waiting")
    install(2)
    project.write("go", "")
    assert json.loads(project.finish(command).stdout) == 2
    install(1)
    assert "lib was installed or upgraded" in project.barca("why", "out").stdout
    assert project.get("out").value == 1
    assert project.get("out").ran == ["gate"]


def test_a_spawned_child_runs_the_code_that_was_hashed(project):
    project.write("helper.py", "def word(): return 'hashed'")
    project.pipeline("""
        import multiprocessing, helper
        @asset()
        def out():
            Path("helper.py").write_text("def word(): return 'edited'")
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.apply(helper.word)
    """)
    assert project.get("out").value == "hashed"


@pytest.mark.parametrize("env", [{}, NO_KERNEL], ids=["kernel", "fallback"])
def test_joblibs_workers_are_tracked_like_the_step(project, env):
    pytest.importorskip("joblib")
    work = "lambda: Path('a').read_text() + os.environ['V']"
    steps(project, {"out": f"Parallel(2)([delayed({work})()])[0]"}, "from joblib import Parallel, delayed")
    project.write("a", "1")
    assert project.get(env=env | {"V": "1"}).value == "11"
    covers = project.barca("why", "out", "--json").json["covers"]
    assert ([each["path"] for each in covers["files"]], covers["variables"]) == (["a"], ["V"])


def test_the_password_of_a_url_does_not_count_and_another_key_suggests_a_secret(project):
    steps(project, {"out": "[os.environ['DB_URL'].rpartition('/')[2], len(os.environ['API_KEY'])]"})
    project.get(env={"DB_URL": "postgresql://me:one@db/shop", "API_KEY": "a"})
    assert project.get(env={"DB_URL": "postgresql://me:two@db/shop", "API_KEY": "a"}).ran == []
    assert project.get(env={"DB_URL": "postgresql://me:two@db/test", "API_KEY": "a"}).value == ["test", 1]
    rotated = {"DB_URL": "postgresql://me:two@db/test", "API_KEY": "b"}
    assert "barca.secret" in project.barca("why", "out", env=rotated).stdout
