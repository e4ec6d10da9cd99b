import os
import sqlite3
from contextlib import closing

import pytest


def outcome(project):
    """The value and the steps that ran, having checked that the pipeline has then settled."""
    done = project.get("out")
    assert project.get("out").ran == []
    return done.value, done.ran


def test_siblings_share_a_duckdb_warehouse(project):
    project.pipeline("""
        import duckdb
        @asset(lock="warehouse")
        def a():
            duckdb.connect("w.duckdb").execute("create or replace table a as select 1 as n")
        @asset(lock="warehouse")
        def b():
            duckdb.connect("w.duckdb").execute("create or replace table b as select 20 as n")
        @asset(inputs={"_a": a, "_b": b})
        def out(_a, _b):
            return duckdb.connect("w.duckdb").execute("select a.n + b.n from a, b").fetchall()[0][0]
    """)
    assert outcome(project) == (21, ["a", "b", "out"])
    os.utime(project.root / "w.duckdb")
    project.replace("p.py", "select 1", "select 2")
    assert outcome(project) == (22, ["a", "out"])
    project.replace("p.py", "select 2 ", "select 1 ")
    assert outcome(project) == (21, ["a", "out"])
    (project.root / "w.duckdb").unlink()
    assert outcome(project) == (21, ["a", "b", "out"])


def test_keys_share_a_connection_that_is_never_closed(project):
    project.write("extra.txt", "1")
    with closing(sqlite3.connect(project.root / "w.db")) as db:
        db.executescript("pragma journal_mode=wal; create table t(key primary key, n)")
    project.pipeline("""
        import sqlite3
        DB = sqlite3.connect("w.db", timeout=60, isolation_level=None)
        @asset(partitions={"key": partitions(range(20))})
        def load(key):
            DB.execute("replace into t values (?, ?)", (key, int(open("extra.txt").read()) if key == 3 else 1))
        @asset(inputs={"_after": collect(load)})
        def out(_after):
            return DB.execute("select sum(n) from t").fetchone()[0]
    """)
    assert outcome(project)[0] == 20
    project.write("extra.txt", "5")
    done = project.get("out")
    assert (done.value, done.steps) == (24, 2)
    with closing(sqlite3.connect(project.root / "w.db")) as db:
        db.executescript("delete from t")
    assert outcome(project) == (24, ["load", "out"])


def test_a_staging_file_is_made_again_only_for_a_consumer_that_runs(project):
    project.pipeline("""
        @asset()
        def staged():
            Path("stage.txt").write_text("1")
            return "stage.txt"
        @asset(inputs={"path": staged})
        def out(path):
            number = int(Path(path).read_text())
            os.remove(path)
            return number + 10
    """)
    assert outcome(project) == (11, ["out", "staged"])
    project.replace("p.py", "+ 10", "+ 20")
    assert outcome(project) == (21, ["out", "staged"])
    project.write("stage.txt", "left by a failed attempt")
    assert outcome(project) == (21, ["out", "staged"])


def test_a_step_that_empties_its_inbox_runs_for_each_arrival(project):
    project.pipeline("""
        @asset()
        def out():
            os.makedirs("done", exist_ok=True)
            return [path.rename(f"done/{path.name}").read_text() for path in sorted(Path("inbox").glob("*"))]
    """)
    for text in ("1", "2", "2"):
        project.write("inbox/mail", text)
        assert outcome(project) == ([text], ["out"])


def test_a_listing_forgives_only_the_names_that_later_steps_added(project):
    project.write("data/a", "")
    project.pipeline("""
        @asset()
        def names():
            return sorted(os.listdir("data"))
        @asset(inputs={"names": names})
        @sink("data/export.json")
        def out(names):
            Path("data/report").write_text("")
            os.system("sh meddle.sh")
            return names
    """)
    # Without the kernel, what the script does comes from outside.
    project.env["BARCA_KERNEL_TRACKING"] = "0"
    project.write("meddle.sh", "test -e meddle && touch data/stranger")
    assert outcome(project) == (["a"], ["names", "out"])
    project.write("meddle", "")
    project.replace("p.py", "data/report", "data/second")
    assert project.get("out").ran == ["out"]
    assert "stranger" in project.get("out").value


def test_a_file_outside_the_root_counts_only_if_its_path_is_returned(project):
    project.pipeline("""
        @asset()
        def out():
            for name in ("model", "scratch"):
                Path("..", name).write_text("1")
            print("ran", file=open("log.txt", "a"))
            return {"path": os.path.abspath("../model")}
    """)
    project.get("out")
    (project.root.parent / "scratch").unlink()
    (project.root / "log.txt").unlink()
    assert project.get("out").ran == []
    (project.root.parent / "model").unlink()
    assert project.get("out").ran == ["out"]


def test_a_check_sees_what_a_sensor_has_just_fetched(project):
    project.write("remote", "1")
    project.pipeline("""
        @asset()
        def early():
            return os.path.exists("local") and open("local").read() and 0
        @sensor()
        def fetched():
            return str(os.system("cp remote local"))
        @asset(inputs={"_fetched": fetched, "_early": early})
        def out(_fetched, _early):
            return open("local").read()
    """)
    project.write("local", "1")
    assert project.get("out").value == "1"
    project.write("remote", "2")
    assert project.get("out").value == "2"


def test_a_file_is_made_again_for_the_distant_step_that_removes_it(project):
    project.pipeline("""
        @asset()
        def staged():
            Path("stage.txt").write_text("1")
        @asset(inputs={"_after": staged})
        def loaded(_after):
            return int(Path("stage.txt").read_text())
        @asset(inputs={"number": loaded})
        def cleaned(number):
            os.remove("stage.txt")
            return number + 10
        @asset(inputs={"number": cleaned})
        def out(number):
            return number * 1
    """)
    assert outcome(project)[0] == 11
    project.replace("p.py", "+ 10", "+ 20")
    assert outcome(project) == (21, ["cleaned", "out", "staged"])
    project.replace("p.py", "* 1", "* 2")
    assert outcome(project) == (42, ["out"])


def test_going_back_points_a_link_back(project):
    project.write("one/n", "1")
    project.write("two/n", "2")
    project.pipeline("""
        @asset()
        def chosen():
            Path("current").unlink(missing_ok=True)
            Path("current").symlink_to("one")
        @asset(inputs={"_after": chosen})
        def out(_after):
            return Path("current/n").read_text()
    """)
    assert outcome(project)[0] == "1"
    project.replace("p.py", "one", "two")
    assert outcome(project)[0] == "2"
    project.replace("p.py", "two", "one")
    assert outcome(project)[0] == "1"


@pytest.mark.parametrize("making", ["path.touch()", "with suppress(FileExistsError): os.link('p.py', path)"])
def test_making_sure_that_a_file_exists_does_not_hide_its_content(project, making):
    project.pipeline(f"""
        from contextlib import suppress
        @asset()
        def out():
            path = Path("../seen.txt")
            {making}
            return path.read_text()
    """)
    for text in "12":
        project.write("../seen.txt", text)
        assert (project.get("out").value, project.get("out").steps) == (text, 0)
