"""Whose writes to a shared database make a step stale, in one command and over several."""

import sqlite3
from contextlib import closing

import pytest

HELPERS = """
        import sqlite3, subprocess
        def sql(*statements):
            with sqlite3.connect("w.db", timeout=60) as db:
                return [db.execute(statement).fetchall() for statement in statements][-1]
        def put(table, n):
            sql(f"drop table if exists {table}", f"create table {table} as select {n} as n")
        def read(table):
            try:
                return sql(f"select n from {table}")[0][0]
            except sqlite3.OperationalError:
                return 0
        def put_by_child(table):
            code = f"import sqlite3; sqlite3.connect('w.db').execute('create table {table}_{time.time_ns()} (n)')"
            subprocess.run([sys.executable, "-S", "-c", code], check=True)
"""
PAUSED = """
        @asset()
        def first():
            put("a", 1)
        @asset(inputs={"_first": first}, track_reads=False)
        def pause(_first):
            Path("paused").touch()
            while not os.path.exists("go"):
                time.sleep(0.02)
        @asset(inputs={"_pause": pause})
        def last(_pause):
            put("b", 1)
        @asset()
        def other():
            put("c", 1)
"""


@pytest.fixture
def pipeline(project):
    return lambda text: project.pipeline(HELPERS + text)


def while_paused(project, action):
    command = project.start("get", "last")
    project.wait_until("paused")
    action()
    project.write("go", "")
    assert project.finish(command).code == 0


def test_two_commands_at_once_leave_each_other_cached(project, pipeline):
    pipeline(PAUSED)
    while_paused(project, lambda: project.get("other"))
    assert project.get().ran == []


def test_a_deletion_between_two_steps_is_not_taken_for_the_later_ones(project, pipeline):
    pipeline(PAUSED)
    while_paused(project, (project.root / "w.db").unlink)
    assert "first" in project.get("last").ran


def test_an_older_file_behind_a_link_is_a_change_from_outside(project, pipeline):
    pipeline(PAUSED)
    project.write("older.db", "")
    project.get("first")
    (project.root / "w.db").unlink()
    (project.root / "w.db").symlink_to("older.db")
    assert [project.get("other").steps, project.get("first").steps] == [1, 1]


def test_jobs_stay_cached_past_a_child_another_environment_and_another_file(project, pipeline):
    pipeline("""
        @asset()
        def finance():
            put("a", 1)
        @asset()
        def marketing():
            put_by_child("b")
    """)
    project.pipeline(HELPERS + "        @asset()\n        def sales(): put('c', 1)", "q.py")
    commands = ["marketing", "finance", "marketing", "marketing --env dev", "q.py", "p.py", "q.py"]
    assert [project.get(*command.split()).steps for command in commands] == [1, 1, 0, 1, 1, 1, 0]
    project.get("marketing", "--refresh", "marketing")
    # A line that can't be read only leaves a gap.
    project.write(".barca/writes", '[1]\n{"torn\n')
    assert project.get("q.py").steps == 1


@pytest.mark.parametrize("has_file", [False, True])
def test_readers_that_went_on_without_their_tables_get_them_in_the_same_command(project, pipeline, has_file):
    if has_file:
        with closing(sqlite3.connect(project.root / "w.db")) as db:
            db.execute("create table unrelated as select 0 as n")
    pipeline("""
        @asset()
        def a_reader():
            return read("unrelated") + read("copied")
        @asset()
        def copier():
            put("copied", read("loaded") + 1)
        @asset()
        def load():
            put("loaded", 20)
    """)
    assert project.get("a_reader").value == 0
    project.get("-j", "1")
    done = project.get("a_reader")
    assert (done.value, done.ran) == (21, [])


def test_jobs_whose_readers_need_each_others_children_settle(project, pipeline):
    pipeline(
        "".join(
            f"""
        @asset(lock="w")
        def read_{job}():
            return read("t")
        @asset(inputs={{"_n": read_{job}}}, lock="w")
        def write_{job}(_n):
            put_by_child("{job}")
"""
            for job in "ab"
        )
    )
    project.write("w.db", "")
    assert [project.get().steps, project.get().steps] == [4, 0]


def test_a_step_that_leaves_the_content_as_it_was_leaves_no_gap(project, pipeline):
    pipeline("""
        CODE = "import sys, _sqlite3; db = _sqlite3.connect('w.db'); db.executescript(sys.argv[1]); db.close()"
        SCRIPT = [sys.executable, "-IS", "-c", CODE]
        @asset()
        def load():
            subprocess.run([*SCRIPT, "pragma journal_mode = wal; create table t as select 1 as n"])
        @asset(inputs={"_load": load})
        def again(_load):
            sqlite3.connect("w.db").close()
            subprocess.run([*SCRIPT, "update t set n = 2; update t set n = 1"])
    """)
    assert [project.get().steps, project.get().steps] == [2, 0]


def test_a_cutoff_does_not_hide_a_write_to_the_table_that_its_consumer_reads(project, pipeline):
    pipeline("""
        @asset(cutoff=True)
        def load():
            put("t", os.environ["N"])
        @asset(inputs={"_load": load})
        def total(_load):
            return read("t")
    """)
    assert project.get("total", env={"N": "1"}).value == 1
    project.get("load", env={"N": "2"})
    done = project.get("total", env={"N": "2"})
    assert (done.value, done.json["warnings"]) == (2, [])


def test_a_cutoff_does_not_hide_a_childs_write_from_a_consumer_that_writes_too(project, pipeline):
    pipeline("""
        @asset(cutoff=True, env=["N"])
        def load():
            put_by_child("t")
        @asset(inputs={"_load": load})
        def copy(_load):
            put("copied", read("t"))
    """)
    assert [project.get(env={"N": n}).steps for n in "122"] == [2, 2, 0]


def test_going_back_undoes_what_a_step_wrote_under_another_name(project, pipeline):
    for name, n, steps in [("load", 1, 1), ("load_better", 2, 1), ("load", 1, 1), ("load", 1, 0)]:
        pipeline(f"        @asset()\n        def {name}(): put('t', {n})")
        assert project.get().steps == steps


def test_only_a_nodes_latest_results_outlast_what_later_steps_write(project, pipeline):
    pipeline("""
        @asset()
        def pending():
            return read("progress") + int(os.environ["N"])
        @asset(inputs={"n": pending})
        def load(n):
            put("progress", n)
            return n
    """)
    project.write("w.db", "")
    assert [project.get("load", env={"N": n}).value for n in "1121"] == [1, 1, 3, 4]


def test_a_commit_from_outside_between_two_steps_counts_while_the_log_is_open(project, pipeline):
    pipeline(PAUSED)
    with closing(sqlite3.connect(project.root / "w.db", isolation_level=None)) as db:
        db.executescript("pragma journal_mode = wal; create table outside (n)")
        while_paused(project, lambda: db.execute("update a set n = 2"))
        assert "first" in project.get("last").ran
        assert project.get("last").ran == []
