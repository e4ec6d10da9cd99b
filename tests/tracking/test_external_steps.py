"""Steps that stand for a table elsewhere, share a warehouse, or hand on the path of a file."""

import sqlite3
from contextlib import closing

import pytest

from barca_duckdb.table_names import tables_read, tables_written

SQL = {
    "sqlite": """
        import sqlite3
        def sql(*statements):
            with sqlite3.connect("w.db") as db:
                return [db.execute(statement).fetchall() for statement in statements][-1]
    """,
    "duckdb": """
        import duckdb
        def sql(*statements):
            with duckdb.connect("w.db") as db:
                return [db.execute(statement).fetchall() for statement in statements][-1]
    """,
}
FILL = """
        def fill(table, query):
            sql(f"drop table if exists {table}", f"create table {table} as {query}")
"""


@pytest.fixture(params=SQL)
def warehouse(request, project):
    return lambda text: project.pipeline(SQL[request.param].rstrip(" ") + FILL + text)


def warnings(done):
    return [(each["kind"], each["node"].partition(":")[2]) for each in done.json["warnings"]]


def test_only_the_latest_attempt_of_each_key_counts_in_any_environment(project):
    project.pipeline("""
        @asset(external=True, partitions={"k": partitions([1, 2])})
        def table(k):
            return 10 // int(os.environ["RATE"])
    """)

    def steps(rate, *arguments, code=0):
        return project.barca("get", "table", "--json", *arguments, env={"RATE": rate}, code=code).steps

    assert [steps("1"), steps("1"), steps("2", "--partition", "k=2"), steps("1"), steps("1")] == [2, 0, 1, 1, 0]
    assert [steps("2", "--env", "dev"), steps("1"), steps("1")] == [2, 2, 0]
    steps("0", "--partition", "k=1", code=1)
    assert "latest attempt" in project.barca("why", "table", env={"RATE": "1"}).stdout
    assert [steps("1"), steps("1")] == [1, 0]


@pytest.mark.parametrize(("option", "reruns"), [("", 1), ("external=False", 0)])
def test_connecting_through_a_driver_makes_a_step_external(project, option, reruns):
    pytest.importorskip("psycopg")
    project.pipeline(f"""
        import psycopg
        @asset({option})
        def table():
            try:
                psycopg.connect(host=os.path.abspath("no-such-folder"))
            except psycopg.OperationalError:
                return os.environ["RATE"]
    """)
    assert [project.get(env={"RATE": rate}).steps for rate in "1211"] == [1, 1, reruns, 0]


def test_jobs_and_keys_that_share_a_file_leave_each_other_cached(project, warehouse):
    warehouse("""
        @asset(partitions={"day": partitions([1, 2, 3])}, lock="w")
        def load(day):
            sql("create table if not exists e (day int)")
            sql(f"delete from e where day = {day}", f"insert into e values ({day})")
        @asset(inputs={"_load": load}, partitions={"day": partitions_from(load)}, lock="w")
        def counted(day, _load):
            return sql(f"select count(*) from e where day = {day}")[0][0]
        @asset(lock="w")
        def finance():
            fill("finance", "select 1 as x")
    """)
    commands = ["counted --partition day=1,2", "finance", "load --partition day=3", "counted", "finance"]
    done = [project.get(*command.split()) for command in commands]
    assert [each.steps for each in done] == [4, 1, 1, 1, 0]
    assert not any(map(warnings, done))
    project.replace("p.py", "select 1 as x", "select 2 as x")
    assert [project.get().ran, project.get().ran] == [["finance"], []]


def test_a_write_with_no_edge_reaches_just_the_readers_of_that_table(project, warehouse):
    warehouse("""
        @asset(lock="w")
        def views():
            fill("t", "select 0 as x")
            fill("u", "select 7 as x")
            sql("create view v as select x from t")
        @asset(inputs={"_views": views}, lock="w")
        def a_reader(_views):
            return sql("select x from v")[0][0]
        @asset(inputs={"_views": views}, lock="w")
        def bystander(_views):
            return sql("select x from u")[0][0]
        @asset(inputs={"_views": views}, lock="w")
        def copier(_views):
            fill("copied", "select x from t")
        @asset(inputs={"_views": views}, lock="w")
        def load(_views):
            sql(f"update t set x = {os.environ['X']}")
    """)
    for x in ("1", "500"):
        project.env["X"] = x
        done = project.get("-j", "1")
        assert sorted(warnings(done)) == [("missing_edge", "a_reader"), ("missing_edge", "copier")]
        assert x == "1" or done.ran == ["a_reader", "copier", "load"]
        assert project.get().ran == []
        assert project.get("a_reader").value == int(x)
    project.env["X"] = "3"
    project.get("load")
    assert project.get().ran == ["a_reader", "copier"]


def test_steps_that_read_each_others_tables_run_once_each(project):
    with closing(sqlite3.connect(project.root / "w.db")) as db:
        db.executescript("create table a (x); create table b (x)")
    steps = "".join(
        f"        @asset(lock='w')\n        def {own}(): sql('insert into {own} select count(*) from {other}')\n"
        for own, other in ("ab", "ba")
    )
    project.pipeline(SQL["sqlite"].rstrip(" ") + steps)
    done = project.get()
    assert (done.steps, sorted(warnings(done))) == (2, [("missing_edge", "a"), ("missing_edge", "b")])
    assert project.get().ran == []


def test_an_outside_commit_between_two_steps_is_not_taken_for_the_later_ones(project):
    with closing(sqlite3.connect(project.root / "w.db")) as db:
        db.executescript("create table orders (n); create table summary (n)")
    project.pipeline(
        SQL["sqlite"]
        + """
        @asset()
        def counted():
            return sql("select count(*) from orders")[0][0]
        @asset(inputs={"n": counted}, track_reads=False)
        def pause(n):
            Path("paused").touch()
            while not os.path.exists("go"):
                time.sleep(0.02)
            return n
        @asset(inputs={"n": pause})
        def summary(n):
            sql(f"insert into summary values ({n})")
            return n
    """
    )
    command = project.start("get", "summary")
    project.wait_until("paused")
    with closing(sqlite3.connect(project.root / "w.db")) as db:
        db.executescript("insert into orders values (1)")
    project.write("go", "")
    project.finish(command)
    assert (project.get("summary").value, project.get("summary").ran) == (1, [])


def test_keys_that_hand_on_one_path_fail(project):
    project.pipeline("""
        @asset(partitions={"lr": partitions([1, 2])})
        def model(lr):
            Path("best.pt").write_text(str(lr))
            return {"weights": "best.pt"}
        @asset(partitions={"lr": partitions_from(model)})
        def score(lr, model):
            return Path(model["weights"]).read_text()
    """)
    assert "barca.output_dir()" in project.error("get", "score", "-j", "1", code=1)


def test_a_pin_is_not_served_with_another_file(project):
    project.write("raw.csv", "")
    project.pipeline("""
        @asset()
        def model():
            Path("model.bin").write_text(os.environ["LR"])
            return {"weights": "model.bin", "source": "raw.csv"}
        @asset(inputs={"model": model}, freshness=Manual)
        def production(model):
            Path("note.txt").write_text("")
            return model
    """)
    project.get(env={"LR": "1"})
    project.write("raw.csv", "more")
    project.write("note.txt", "edited")
    assert warnings(project.get("production")) == [("pinned_file_changed", "production")]
    project.get("model", env={"LR": "2"})
    assert "model.bin, which has changed" in project.error("get", "production", code=3)
    project.get("production", "--refresh", "production", env={"LR": "2"})


@pytest.mark.parametrize(
    ("sql", "written"),
    [
        ("CREATE OR REPLACE TABLE main.t AS FROM u; select 'x; drop table y' -- delete from z", ["t"]),
        (
            "insert or replace into \"My Table\" values (1); update a.b set x = 1; copy c from 'f'",
            ["My Table", "b", "c"],
        ),
        ("with n as (select 1) insert into t from n", ["*"]),
        ("alter table t rename to u; drop table v cascade; import database 'd'", ["*", "*", "*"]),
        ("begin; from t; copy (from t) to 'f'; commit;", []),
    ],
)
def test_the_tables_that_duckdb_writes_are_named_or_else_taken_to_be_all(sql, written):
    assert tables_written(sql) == written


def test_a_query_that_names_its_tables_indirectly_may_read_any():
    assert {"t", "My Table"} <= set(tables_read('select * from s.t join "My Table" using (x), read_csv(?)'))
    for sql in ("from query_table(?)", "show tables", "from information_schema.columns", "from my_macro(1)"):
        assert tables_read(sql) == ["*"]


@pytest.mark.parametrize(
    "make", ["open('db', 'a').close()", "Path('db').touch()", "os.path.exists('db') or open('db', 'w')"]
)
@pytest.mark.parametrize(
    "run", ["import update; update.main()", "subprocess.run([sys.executable, 'update.py'], check=True)"]
)
def test_going_back_to_the_run_that_created_a_file_updates_it_again(project, make, run):
    project.write(
        "update.py",
        f"""
        import os
        from pathlib import Path
        def main():
            {make}
            with open("db", "r+") as file:
                file.write(Path("n.txt").read_text())
        if __name__ == "__main__":
            main()
        """,
    )
    project.pipeline(f"""
        import subprocess, sys
        @asset()
        def table():
            {run}
    """)
    for number in "121":
        project.write("n.txt", number)
        assert [project.get().steps, project.get().steps] == [1, 0]
        assert (project.root / "db").read_text() == number
