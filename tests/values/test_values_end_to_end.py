import json
import re
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parents[2] / "docs"


def test_a_consumer_gets_the_same_value_fresh_or_cached_and_its_own_copy(project):
    project.pipeline("""
        @asset
        def raw(): return {1: (2, {3}), "l": [float("inf")]}

        @asset(inputs={"raw": raw})
        def spoiler(raw): raw["l"].clear()

        @task(inputs={"raw": raw, "_after": spoiler})
        def show(raw, _after): return repr(raw)
    """)
    for steps in (3, 1):
        done = project.barca("run", "show", "--json", env={"BARCA_POOL_SIZE": "1"})
        assert (done.value, done.steps) == ("{1: (2, {3}), 'l': [inf]}", steps)


def test_large_plain_data_goes_from_step_to_step_without_being_loaded(project):
    project.pipeline("""
        @asset
        def rows(): return [{"text": text} for text in ["x" * 400] * 3000]

        @asset(inputs={"rows": rows})
        def spoiler(rows): return rows.pop()["text"] is rows.pop()["text"]

        @asset(inputs={"rows": rows, "handed_over": spoiler})
        def after(rows, handed_over): return [handed_over, len(rows)]
    """)
    assert project.barca("get", "after", "-o", "value", "--json", env={"BARCA_POOL_SIZE": "1"}).value == [True, 3000]


def test_values_are_printed_as_valid_json_without_needing_pandas(project):
    project.pipeline("""
        import pyarrow as pa
        sys.modules["pandas"] = None

        @asset
        def table(): return pa.Table.from_arrays([pa.nulls(1, pa.int64())], ["n"])

        @asset(serializer="json")
        def odd(): return (1, 10**30)

        @asset
        def long(): return list(range(5000))
    """)
    for target, value in (("table", [{"n": None}]), ("odd", [1, 10**30]), ("long", list(range(5000)))):
        assert project.get(target).value == value
        assert json.loads(project.barca("get", target, "-o", "value").stdout) == value


def test_the_example_for_big_inputs_runs(project):
    example = re.search(r"```python\n(.*?)```", (DOCS / "big-inputs.md").read_text(), re.DOTALL)[1]
    project.write("p.py", example.replace("5_000_000", "7"))
    assert project.get("revenue").value == [{"shop": n, "cents": n} for n in range(7)]
    assert project.get("shops").value == 7


def test_a_half_read_duckdb_result_does_not_fail_the_next_step(project):
    project.pipeline("""
        import duckdb

        @asset
        def first(): return duckdb.execute("FROM range(1000000)").fetchone()[0]

        @asset(inputs={"n": first})
        def second(n): return duckdb.sql("SELECT 1").fetchall()[0][0] + n
    """)
    assert project.get("second", env={"BARCA_POOL_SIZE": "1"}).value == 1


def test_a_batch_reads_one_lazy_table_and_its_sinks_follow_the_keys(project):
    project.pipeline("""
        import duckdb

        @asset(partitions={"k": partitions(["a", "b"])})
        def raw(k): return [{"n": 1}, {"n": len(k)}]

        @asset(partitions={"k": partitions_from(raw)}, batch="all")
        @sink("out/ds/")
        @sink("out/f.csv")
        def total(k, raw: duckdb.DuckDBPyRelation):
            return duckdb.sql("SELECT k, sum(n) AS n FROM raw GROUP BY k")
    """)
    project.barca("get", "total")
    (project.root / "out/f_k_a.csv").write_text("edited")
    project.replace("p.py", ', "b"]', "]")
    assert project.barca("get", "total").steps == 0
    assert project.read("out/f_k_a.csv") == "k,n\na,2\n"
    assert pd.read_parquet(project.root / "out/ds").to_dict("records") == [{"n": 2, "k": "a"}]


def test_periods_are_shown_as_periods_everywhere(project):
    project.pipeline("""
        import pandas as pd

        @asset
        def sales():
            months = pd.PeriodIndex(["2024-01"], freq="M", name="m")
            return pd.DataFrame({"q": pd.PeriodIndex([None], freq="Q")}, months)

        @asset(partitions={"k": partitions(["a"])})
        def by_key(k): return sales()
    """)
    rows = [{"q": None, "m": "2024-01"}]
    assert project.get("sales").value == rows
    project.get("by_key")
    assert project.barca("status", "sales", "--sample", "1", "--json").json["nodes"][0]["shape"]["sample"] == rows
    for view in ("sales", "by_key"):
        assert project.barca("sql", f"select q, m from {view}", "--json").json["rows"] == rows
