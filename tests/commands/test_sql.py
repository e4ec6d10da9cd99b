import signal
import time

import pytest

from barca_sql.records import records_table

KEYS = ["it's", 'a"b[1]', "x'); drop view t; --"]


def rows(project, query, *arguments):
    return project.barca("sql", query, *arguments).json["rows"]


def test_json_parquet_and_csv_results_join(project):
    project.pipeline("""
        import pandas as pd

        @asset
        def names(): return [{"id": 1, "day": "01-02-2024"}, {"id": 2, "day": "2024-01-02 10:00:00"}]
        @asset(name="Big.Numbers")
        def big(): return pd.DataFrame({"id": [1, 3, 2], "n": [2**62, 0, 2**62 + 1]}).iloc[[2, 0, 1]]
        @asset(serializer="csv")
        def codes(): return pd.DataFrame({"id": [1, 2], "code": ["007", "042"]})
    """)
    project.get()
    assert rows(project, 'from names join "big.numbers" using (id) join codes using (id) order by id') == [
        {"id": 1, "day": "01-02-2024", "n": 2**62, "code": "007"},
        {"id": 2, "day": "2024-01-02 10:00:00", "n": 2**62 + 1, "code": "042"},
    ]
    assert rows(project, "show tables") == [{"name": "Big.Numbers"}, {"name": "codes"}, {"name": "names"}]


@pytest.mark.parametrize("wrap", ["dict", "pyarrow.table"])
def test_a_partitioned_view_has_only_current_keys_as_text(project, wrap):
    project.pipeline(f"""
        @asset(partitions={{"k": partitions({[*KEYS, "gone"]})}})
        def t(k):
            import pyarrow
            return {wrap}({{"partition": [k]}})
    """)
    project.get()
    project.replace("p.py", "'gone'", "'new'")
    done = project.barca("sql", "from t")
    assert done.json["columns"] == ["partition", "partition_1", "k"]
    assert [row["partition"] for row in done.json["rows"]] == sorted(f"k={key}" for key in KEYS)
    assert "1 of its keys have none" in done.stderr


def test_only_the_named_views_are_opened_and_a_stale_one_says_so(project):
    project.pipeline("""
        @asset
        def good(): return [1, 2]
        @asset
        def damaged(): return [3]
        @asset
        def pickled(): return {1}
        @asset
        def never(): return 1
    """)
    project.get("good,damaged,pickled")
    project.write(project.barca("status").by_name["damaged"]["last_materialization"]["artifact"], "[4]")
    project.replace("p.py", "[1, 2]", "[5]")
    done = project.barca("sql", "with never as (from good) select sum(json) as n from never")
    assert done.json["rows"] == [{"n": 3}]
    assert "'good' is stale" in done.stderr and "damaged" not in done.stderr
    assert "barca get damaged" in project.error("sql", "from damaged")
    assert "pickle" in project.error("sql", "from pickled")
    assert "barca get never" in project.error("sql", "from never")
    assert "Did you mean 'good'" in project.error("sql", "from goods")


def test_rows_are_limited_to_100_unless_asked(project):
    reply = project.barca("sql", "from range(250)").json
    assert (len(reply["rows"]), reply["total"], reply["truncated"]) == (100, 250, True)
    assert len(rows(project, "from range(250)", "--all")) == 250


def test_values_lose_no_digit_and_no_column(project):
    query = """select 1.5 a, 0.12345678901234567891 a, (2::hugeint << 90) h, 'nan'::double n,
        timestamp_ns '2027-01-02 03:04:05.123456789' t"""
    expected = {"a": 1.5, "a_1": "0.12345678901234567891", "h": 2**91, "n": None, "t": "2027-01-02T03:04:05.123456789"}
    assert rows(project, query) == [expected]


def test_a_bad_query_or_one_that_writes_is_refused(project):
    assert "Parser Error" in project.error("sql", "selec 1")
    assert "only queries" in project.error("sql", "copy (select 1) to 'out.csv'")
    assert not (project.root / "out.csv").exists()


def test_ctrl_c_stops_a_long_query(project):
    project.write("spill/.keep", "")
    project.env["TMPDIR"] = str(project.root / "spill")
    process = project.start("sql", "select sum(hash(range)) from range(1000000000000)")
    project.wait_until(lambda: list((project.root / "spill").glob("barca-sql-*")))
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    assert project.finish(process).code == 130


@pytest.mark.parametrize(
    ("value", "columns"),
    [
        ([{"a": 1}, {"b": "x"}], {"a": [1, None], "b": [None, "x"]}),
        ([{"a": 1}, {"a": "x"}, {"a": True}, {"a": None}], {"a": ["1", "x", "true", None]}),
        ([2**53 + 1, 0.5], {"json": ["9007199254740993", "0.5"]}),
        ([2**63, -1], {"json": [2**63, -1]}),
        ({"a": {}, "b": [1, "x"]}, {"a": ["{}"], "b": ['[1, "x"]']}),
        ([], {"json": []}),
    ],
)
def test_a_json_column_with_no_one_type_keeps_its_values_as_text(value, columns):
    assert records_table([value], {}).to_pydict() == columns
