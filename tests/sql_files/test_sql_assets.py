"""SQL files as assets, from end to end."""

import json
import re

import pytest
from serving import Served
from test_watch import Watch

SOURCES = """
    @asset
    def orders():
        return [{"id": 1, "cents": 2**62}, {"id": 1, "cents": 1}, {"id": 2, "cents": None}]

    @asset
    def minimum():
        return 1
"""
REVENUE = """
    -- Revenue for each customer.
    -- @asset(tags=["finance"])
    -- @sink("exports/revenue.csv")
    select id, sum(cents) as cents, name
    from ORDERS join 'data/names.csv' using (id), minimum
    where id >= minimum.json
    group by all order by id
"""
BY_DAY = """
    import pyarrow as pa

    @asset(partitions={"day": partitions(["mon", "it's"]), "shop": partitions([1, 2])})
    def events(day, shop):
        return pa.table({"n": [shop, len(day)]})

    @asset(partitions={"day": partitions(["mon", "it's"])}, cutoff=True)
    def _open(day):
        return [True]
"""


def rows(project, name):
    project.barca("get", name)
    return [tuple(row.values()) for row in project.barca("sql", f"from {name} order by all").json["rows"]]


@pytest.fixture
def shop(project):
    project.pipeline(SOURCES)
    project.write("data/names.csv", "id,name\n1,Åsa\n2,Bo\n")
    project.write("my models/revenue.sql", REVENUE)
    project.write("dbt/models/other.sql", "select * from {{ ref('x') }} -- @asset")
    return project


def test_a_query_reads_nodes_and_files_and_reruns_only_for_a_change_of_meaning(shop):
    shop.pipeline(
        '@asset(inputs={"t": asset_ref("my models/revenue.sql")})\ndef top(t): return int(t.cents[0])', "q.py"
    )
    done = shop.get("top")
    assert (done.value, done.ran, done.json["warnings"]) == (2**62 + 1, ["minimum", "orders", "revenue", "top"], [])
    assert "Åsa" in shop.read("exports/revenue.csv")
    imported = shop.get("top", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert [name for name in imported if "duckdb" in name or "sqlfiles." in name] in ([], ["barca_duckdb"])
    text = shop.read("my models/revenue.sql").replace("select id", "SELECT -- who\n id").replace("ORDERS", "orders")
    (shop.root / "my models/revenue.sql").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert shop.get("top").steps == 0
    shop.write("data/names.csv", "id,name\n1,Eva\n")
    assert shop.get("top").by_name["revenue"]["detail"] == "data/names.csv changed"
    shop.replace("my models/revenue.sql", "sum(", "max(")
    assert "+ id, max(cents)" in shop.barca("why", "revenue", "--pretty").stdout
    assert shop.barca("get", "my models/revenue.sql").ran == ["revenue"]


def test_partitions(project):
    project.pipeline(BY_DAY)
    by_day = '-- @asset(partitions={"day": partitions_from(%s)})\n'
    project.write("each.sql", by_day % "events" + "select $day as d, $shop as s, sum(n) as n from events")
    project.write("daily.sql", by_day % "_open" + "select shop, max(n) as n, json from events, _open group by all")
    project.write("whole.sql", "-- @asset\nselect day, shop, e.n, json from each e join _open using (day) where s = 2")
    assert rows(project, "whole") == [("it's", 2, 6, True), ("mon", 2, 5, True)]
    assert [row[:3] for row in rows(project, "daily")] == [
        *(("day=it's", 1, 4), ("day=it's", 2, 4), ("day=mon", 1, 3), ("day=mon", 2, 3))
    ]


def test_keys_count_even_where_their_values_are_the_same(project):
    project.pipeline(BY_DAY)
    project.write("days.sql", "-- @asset\nselect day from _open")
    assert rows(project, "days") == [("it's",), ("mon",)]
    project.pipeline(BY_DAY.replace("mon", "tue"))
    assert rows(project, "days") == [("it's",), ("tue",)]


def test_inputs_gives_a_name_and_a_pivot_runs(shop):
    text = '-- @asset(inputs={"Sold": asset_ref("p.py:orders")})\npivot sold on id using count(*) group by cents'
    shop.write("wide.sql", text)
    assert rows(shop, "wide") == [(1, 1, 0), (2**62, 1, 0), (None, 0, 1)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "-- @asset\nselect 1\nfrom ordres",
            "bad.sql:3: 'ordres' is not an asset, sensor or task.\nDid you mean 'orders'",
        ),
        ('-- @asset\nfrom "data/x.csv"', "is not an asset, sensor or task.\nPut a file's path in single quotes."),
        ("-- @asset\nfrom bad", "bad.sql:2: 'bad' is not an asset"),
        ("-- @asset\nselect 1,\n from where", "bad.sql:3: syntax error"),
        ("-- @asset(inputs={'w': window(orders, before=6)})\nfrom w", "bad.sql:1: window needs periods"),
        ("-- @asset\n-- @snik('a')\nselect 1", "Did you mean 'sink'"),
        ("-- @asset(\nselect 1", "bad.sql:1: syntax error"),
        ("-- @asset\nselect '\udce9'", "bad.sql:2: the query is not UTF-8"),
    ],
)
def test_a_mistake_is_a_usage_error_that_stops_only_what_needs_the_file(project, text, said):
    project.pipeline(SOURCES)
    (project.root / "bad.sql").write_bytes(text.encode(errors="surrogateescape"))
    assert said in project.error("get", "bad")
    assert project.barca("get", "minimum", "--dry-run").json["warnings"][0]["kind"] == "broken_file"


def test_a_query_depends_on_just_the_parameters_that_it_names(project):
    project.write("barca.toml", "[params]\ntrain = { lr = 2, depth = 3 }")
    query = "select $train.lr * $k as n, '$train.lr' as t,\n$word.upper() as w -- $not.one"
    project.write("q.sql", '-- @asset(partitions={"k": partitions([10])})\n' + query)
    assert "q.sql:3: $word is neither" in project.error("get", "q")
    word = "--set", "word=x'); --"

    def rows(*more):
        project.get("q", *word, *more)
        return project.barca("sql", "select n, t, w from q", *word, *more).json["rows"]

    assert rows() == [{"n": 20, "t": "$train.lr", "w": "X'); --"}]
    assert rows("--set", "train.lr=5")[0]["n"] == 50
    assert project.get("q", *word, "--set", "train.depth=4").steps == 0
    assert [each["name"] for each in project.barca("params").json["params"]] == ["train.depth", "train.lr", "word"]


def test_a_failure_shows_the_line_and_no_python(project):
    project.pipeline("@asset\ndef model():\n    return object()")
    project.write("unbound.sql", "-- @asset\nselect 1,\n  nope\nfrom range(1)")
    project.write("midway.sql", "-- @asset\nselect\n  x::int\nfrom (values ('a')) t(x)")
    project.write("stated.sql", "-- @asset\n\nselect error('too few')")
    project.write("opaque.sql", "-- @asset\nfrom model")
    done = project.barca("get", code=1)
    errors = {name: step.get("error") for name, step in done.by_name.items()}
    assert errors["unbound"].startswith("unbound.sql:3: Binder Error") and errors["unbound"].endswith("3 | nope")
    assert errors["midway"].startswith("midway.sql:3: Conversion Error") and errors["midway"].endswith("3 | x::int")
    assert errors["stated"].startswith("stated.sql:3: ") and "too few" in errors["stated"]
    assert "can't read p.py:model" in errors["opaque"]
    assert "Traceback" not in done.stderr and "File " not in done.stderr


def test_a_named_file_is_not_stopped_by_a_mistake_that_it_does_not_need(project):
    project.pipeline(SOURCES)
    project.write("good.sql", "-- @asset\nfrom minimum")
    project.write("bad.sql", "-- @asset\nfrom where")
    project.write("below.sql", "-- @asset\nfrom bad")
    done = project.get("good.sql")
    assert (done.value, [each["kind"] for each in done.json["warnings"]]) == ([{"json": 1}], ["broken_file"])
    for files in ([], ["bad.sql"], ["good.sql", "below.sql"]):
        assert "bad.sql:2" in project.error("get", *files)


def test_comments_may_follow_the_semicolon(project):
    project.write("q.sql", "-- @asset\nselect 'é;' as \"a;\" /* ; */ ; -- done;\n;\n/* select 2; */")
    assert project.get("q").value == [{"a;": "é;"}]


def test_a_node_in_utf_16_does_not_vanish(project):
    project.pipeline(SOURCES)
    (project.root / "q.sql").write_text("-- @asset\nselect 1", "utf-16")
    (project.root / "dump.sql").write_text("select 1", "utf-16")
    assert "q.sql:1: the file is in UTF-16" in project.error("get")


def test_other_sql_files_cost_no_duckdb_and_may_be_anything(project):
    project.pipeline(SOURCES)
    (project.root / "dump.sql").write_bytes(b"insert into t values ('a@b\xff');\n" * 600_000)
    done = project.get(env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.steps, done.json["warnings"], "duckdb" in done.stderr.split()) == (2, [], False)
    project.write("dump.sql", "-- @asset\nselect 1")
    assert project.barca("get").ran == ["dump"]


def test_a_server_follows_an_edit_and_shows_the_source(project):
    project.write("one.sql", "-- @asset\nselect 1 as n")
    server = Served(project)
    assert server.finish("get", "one")["outcome"]["steps_executed"] == 1
    project.write("one.sql", "-- @asset\nselect 2 as n")
    assert server.finish("get", "one")["outcome"]["steps_executed"] == 1
    assert "select 2 as n" in json.dumps(server.get("/ui/api/source", node="one.sql:one"))
    server.stop()


def test_watch_follows_an_edit(project):
    project.write("one.sql", "-- @asset\nselect 1 as n")
    project.pipeline('@asset(inputs={"t": asset_ref("one.sql")})\ndef first(t): return int(t.n[0])')
    watch = Watch(project, "first")
    assert watch.value() == 1
    watch.save("one.sql", "-- @asset\nselect 2 as n")
    assert watch.value() == 2


def test_a_new_match_of_a_glob_and_the_time_zone_count(project):
    project.write("data/a.csv", "at\n2024-01-01 23:00:00+00\n")
    project.write("days.sql", """-- @asset\nselect "at"::date::varchar from 'data/*.csv'""")
    project.env["TZ"] = "UTC"
    assert rows(project, "days") == [("2024-01-01",)]
    project.write("data/b.csv", "at\n2024-01-05 23:00:00+00\n")
    assert len(rows(project, "days")) == 2
    project.env["TZ"] = "Asia/Tokyo"
    assert rows(project, "days") == [("2024-01-02",), ("2024-01-06",)]


def test_time_dimensions_windows_and_previous(project):
    days = 'partitions={"day": daily("2025-01-01", end="2025-01-04")}'
    project.pipeline(f"@asset({days})\ndef events(day):\n    return {{'n': day.day}}")
    project.write(
        "rolling.sql",
        f"""
        -- @asset({days},
        --        inputs={{"two": window(events, before=1), "before": previous()}})
        select $day + 1 as next, min(day) as first, sum(n) as n,
               (from events) + (select sum(total) from (from before union all by name select 0 as total)) as total
        from two
        """,
    )
    assert [row[1:5] for row in rows(project, "rolling")][:3] == [
        ("2025-01-02", "2025-01-01", 1, 1),
        ("2025-01-03", "2025-01-01", 3, 3),
        ("2025-01-04", "2025-01-02", 5, 6),
    ]


def test_queries_share_a_process_unless_one_may_leave_something_behind(project):
    project.pipeline(SOURCES)
    project.write("a.sql", "-- @asset\nfrom orders")
    project.write("b.sql", "-- @asset\nselect setseed(0.5) is null as seeded from a")
    project.write("c.sql", "-- @asset\nselect view_name from b, duckdb_views() where not internal")
    project.write("d.sql", "-- @asset\nselect count(*) from a, minimum, range(2)")
    project.write("e.sql", "-- @asset\nselect view_name from d, duckdb_views() where not internal")
    log = project.barca("get", "-j", "1", env={"BARCA_LOG": "debug"}).stderr
    assert sorted(re.findall(r"(\w)\.sql:\w: its process ends", log)) == ["b", "c", "e"]
    assert rows(project, "e") == [("d",)]


def test_a_file_whose_path_is_computed_is_recorded_and_another_querys_is_not(project):
    for name in "ab":
        project.write(f"data/{name}.csv", "n\n1\n")
    project.write(
        "files.sql",
        """
        -- @asset(partitions={"name": partitions(["a", "b"])})
        from read_csv(($name).replace('a', 'data/a').replace('b', 'data/b') || '.csv')
    """,
    )
    project.write("other.sql", "-- @asset\nfrom 'data/b.csv'")
    project.barca("get", "-j", "1")
    project.write("data/a.csv", "n\n2\n")
    assert project.barca("get", "-j", "1").ran == ["files"]
    assert rows(project, "files")[0][:2] == ("name=a", 2)


def test_a_check_returns_the_offending_rows_of_each_key_and_stops_what_is_below(project):
    project.pipeline(BY_DAY)
    project.pipeline("@asset\ndef events(): ...", "other.py")
    project.write("total.sql", '-- @asset\n-- @sink("total.csv")\nselect sum(n) as n from "p.py:events"')
    project.write(
        "checks/small.sql", '-- @check(asset_ref("p.py:events"))\nselect $day as d, n from events where n > 3'
    )
    done = project.barca("get", "total", code=1)
    failed = [(check["key"], check["message"]) for check in done.json["checks"] if not check["passed"]]
    assert [key for key, _ in failed] == ["day=it's,shop=1", "day=it's,shop=2"] and "1 offending row" in failed[0][1]
    assert done.envelope["kind"] == "check_failed" and not (project.root / "total.csv").exists()
    project.replace("checks/small.sql", "> 3", ">> >")
    assert project.barca("get", "total", code=1).envelope["kind"] == "check_failed"
    project.replace("checks/small.sql", ">> >", "> 4")
    assert project.barca("get", "total", "total.sql").ran == ["small", "total"]
    assert project.barca("get", "total").steps == 0
