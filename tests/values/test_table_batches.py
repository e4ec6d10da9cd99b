import datetime as dt

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from storing import LIBRARIES, Box, plain, version

from barca_core.values.errors import Unstorable
from barca_core.values.tables import concatenate, split

MAKERS = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, lambda columns: duckdb.from_arrow(pa.table(columns))]


def test_relations_are_views_for_the_length_of_a_step(tmp_path):
    box = Box(tmp_path)
    inputs = {"order": box.back(pa.table({"a": [1, 2]}), "duckdb"), "b": box.back(pa.table({"a": [2]}), "duckdb")}
    with box.libraries.during_step({**inputs, "n": 1}):
        assert box.back(duckdb.sql('SELECT a FROM "order" JOIN b USING (a)'), "arrow").to_pylist() == [{"a": 2}]
    assert duckdb.sql("SHOW TABLES").fetchall() == []


@pytest.mark.skipif(version(duckdb) < (1, 2), reason="DuckDB 1.1 never opens its default connection again")
def test_a_step_that_closes_the_connection_does_not_harm_the_next(tmp_path):
    box = Box(tmp_path)
    artifact = box.put(pa.table({"a": [1]}))
    for misuse in (lambda c: c.close(), lambda c: c.execute("FROM range(1000000)").fetchone(), lambda c: None):
        with box.libraries.during_step({"rows": box.load(artifact, "duckdb")}):
            assert duckdb.sql("FROM rows").fetchall() == [(1,)]
            misuse(duckdb.connect(":default:"))


@pytest.mark.parametrize("reader", LIBRARIES.readers())
def test_keys_become_columns_of_one_table(tmp_path, reader):
    box = Box(tmp_path)
    values = [pd.DataFrame({"v": [1], "k": ["old"]}), pl.DataFrame({'w"': ["x"], "v": [2]}), [{"v": 3}], []]
    keys = [("it's", 1), ("b", 2), ("c", 2**40), ("d", 4)]
    table = concatenate(box, list(map(box.put, values)), ["k", "n"], keys, reader)
    assert plain(table) == [
        {"v": 1, 'w"': None, "k": "it's", "n": 1},
        {"v": 2, 'w"': "x", "k": "b", "n": 2},
        {"v": 3, 'w"': None, "k": "c", "n": 2**40},
    ]


@pytest.mark.parametrize("reader", ["duckdb", "polars_lazy"])
def test_a_batch_may_have_more_keys_than_a_query_has_levels(tmp_path, reader):
    box = Box(tmp_path)
    keys = [(n,) for n in range(1050)]
    table = concatenate(box, [box.put(pa.table({"v": [1]}))] * len(keys), ["k"], keys, reader)
    assert plain(table) == [{"v": 1, "k": n} for n in range(1050)]


@pytest.mark.parametrize("make", MAKERS)
def test_a_table_is_split_by_its_dimension_columns(make):
    day = dt.date(2024, 1, 2)
    table = make({"k": [7, 8, 7], "d": [dt.datetime(2024, 1, 2)] * 3, "v": [1, 2, 3]})
    parts = split(LIBRARIES, table, ["d", "k"], [(day, 7), (day, "8"), (day, 9)])
    found = {key: [(row["k"], row["v"]) for row in plain(part)] for key, part in parts.items()}
    assert found == {(day, 7): [(7, 1), (7, 3)], (day, "8"): [(8, 2)], (day, 9): []}
    with pytest.raises(Unstorable, match="rows for k=8"):
        split(LIBRARIES, table, ["k"], [(7,)])
    with pytest.raises(Unstorable, match="no column 'region'"):
        split(LIBRARIES, table, ["region"], [("a",)])


def test_a_key_gets_the_same_frame_in_any_batch():
    both = split(LIBRARIES, pd.DataFrame({"k": ["a", "b"], "v": [1, 2]}), ["k"], [("a",), ("b",)])
    pd.testing.assert_frame_equal(both["b",], pd.DataFrame({"k": ["b"], "v": [2]}))


def test_a_sum_from_duckdb_stays_an_integer_when_split(tmp_path):
    [part] = split(LIBRARIES, duckdb.sql("SELECT 'a' AS k, sum(range) AS v FROM range(4)"), ["k"], [("a",)]).values()
    assert Box(tmp_path).back(part)["v"].dtype == "int64"
