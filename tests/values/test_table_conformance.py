import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from storing import Box, plain

from barca_core.model.errors import UsageError
from barca_core.testing.tables import TableSuite

ENUM = pl.DataFrame({"a": pl.Series(["b", None], dtype=pl.Enum(["z", "b"]))})


class TestPandas(TableSuite):
    reader = "pandas"
    tables = (pd.DataFrame({"a": [1, 2]}, pd.Index(["p", "q"], name="i")), pd.DataFrame({"a": [1, "x"]}))


class TestPolars(TableSuite):
    reader = "polars"
    tables = (ENUM,)


class TestPolarsLazy(TableSuite):
    reader = "polars_lazy"
    tables = (ENUM.lazy(),)


class TestArrow(TableSuite):
    reader = "arrow"
    tables = (pa.table({"a": pa.array([1], pa.timestamp("s"))}), pa.table({"a": [1]}, metadata={"by": "me"}))


class TestDuckDB(TableSuite):
    reader = "duckdb"

    @property
    def tables(self):
        return (duckdb.sql("SELECT sum(range) AS n FROM range(4)"),)


def test_a_table_whose_plugin_is_disabled_is_pickled_like_any_object(tmp_path):
    box = Box(tmp_path, disabled=["pandas", "polars", "arrow", "duckdb", "numpy"])
    for table in (pd.DataFrame({"a": [1]}), ENUM, pa.table({"a": [1]})):
        artifact = box.put(table)
        assert (artifact.format, type(box.load(artifact))) == ("pickle", type(table))
        assert box.load(artifact).equals(table)


def test_with_no_default_type_a_table_arrives_as_its_format_gives_it(tmp_path):
    back = Box(tmp_path, disabled=["pandas"]).back(ENUM)
    assert (type(back), plain(back)) == (pa.Table, [{"a": "b"}, {"a": None}])


def test_a_stored_table_that_no_plugin_can_convert_is_an_error(tmp_path):
    artifact = Box(tmp_path).put(ENUM)
    with pytest.raises(UsageError, match="no plugin provides that type of table"):
        Box(tmp_path, disabled=["arrow"]).load(artifact)
