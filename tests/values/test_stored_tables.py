"""A table of any library keeps its types and numbers, whichever library reads it."""

import datetime as dt
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sample_frames import BASE, BIG, ODD, READERS, frame
from storing import assert_same, plain, version

from barca_core.model.errors import InfraError
from barca_core.values.errors import Unstorable


def test_a_relation_outlives_the_function_that_made_it(box):
    def from_a_local_frame():
        local = BASE[["a"]]  # noqa: F841
        return duckdb.sql("SELECT a FROM local ORDER BY a DESC")

    def from_its_own_connection():
        return duckdb.connect().sql("SELECT unnest([2, 2, 1]) AS a")

    # In early versions of DuckDB 1 a relation dies with its connection, in plain Python too.
    for make in (from_a_local_frame, from_its_own_connection)[: 1 if version(duckdb) < (2, 0) else 2]:
        assert box.back(make())["a"].tolist() == [2, 2, 1]


def test_a_lazy_frame_inside_a_dict_is_stored_with_its_rows(box, tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    artifact = box.put({"rows": pl.scan_csv(tmp_path / "a.csv")})
    (tmp_path / "a.csv").write_text("n\n2\n")
    assert box.load(artifact)["rows"].collect().item() == 1


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("serializer", [None, "pickle", "csv"])
def test_any_table_reaches_any_reader_with_no_number_changed(box, reader, serializer):
    table = pa.table({"n": [BIG, None], "k": [1, 2], "s": ["007", None]})
    pandas = frame(n=pd.array([BIG, None]), k=[1, 2], s=["007", None]).set_axis([5, 3])
    for made in (table, pandas, pl.from_arrow(table), pl.from_arrow(table).lazy(), duckdb.from_arrow(table)):
        back = box.back(made, reader, serializer)
        assert type(back) is READERS[reader]
        assert_same(plain(back), table.to_pylist())
        if READERS[reader] is pd.DataFrame:
            assert [str(dtype) for dtype in back.dtypes[:2]] == ["Int64", "int64"]
            back.iloc[0, 1] = 9


@pytest.mark.parametrize("serializer", [None, "pickle", "csv"])
def test_a_named_index_is_a_column_for_other_readers(box, serializer):
    back = box.back(BASE.groupby("b")[["a"]].sum(), "polars", serializer)
    assert back.to_dicts() == [{"a": 1, "b": "x"}, {"a": 4, "b": "y"}]


@pytest.mark.parametrize("reader", ["polars", "arrow", "duckdb"])
def test_extreme_integers_reach_every_reader(box, reader):
    extremes = np.random.default_rng(0).choice([-(2**63), 2**63 - 1, 0, -1, BIG], 1000).tolist()
    table = pa.table({"n": [*extremes, None]})
    assert plain(box.back(table, reader)) == table.to_pylist()


def test_nested_integers_with_nulls_reach_pandas_unchanged(box):
    back = box.back(pa.table({"l": [[BIG, None]], "s": [{"n": BIG}], "d": pa.array([BIG]).dictionary_encode()}))
    assert plain(back) == [{"l": [BIG, None], "s": {"n": BIG}, "d": BIG}]


@pytest.mark.parametrize(
    ("column", "format"),
    [
        (pa.array([[1, None], None]), "parquet"),
        (pa.array(["a", "b"]).dictionary_encode(), "parquet"),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), "parquet"),
        (pa.array([1], pa.timestamp("s")), "pickle"),
        (pa.array([dt.date(2020, 1, 1)], pa.date64()), "pickle"),
        (pa.array([1, 2]).dictionary_encode(), "pickle"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "pickle"),
        (pa.array([{}]), "pickle"),
    ],
)
def test_an_arrow_table_comes_back_exactly(box, column, format):
    table = pa.table({"a": column}, metadata={"by": "me"})
    back = box.load(artifact := box.put(table), "arrow")
    assert (artifact.format, back, back.schema.metadata) == (format, table, table.schema.metadata)


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["b", None], dtype=pl.Enum(["z", "b"])),
        pl.Series(["b", "a"], dtype=pl.Categorical),
        pl.Series([[1, 2], None], dtype=pl.Array(pl.Int8, 2)),
        *([pl.Series([2**100, None], dtype=pl.Int128)] if hasattr(pl, "Int128") else []),
        pl.Series([{"a": 1}, None]),
        pl.Series([None]),
        pl.Series([dt.timedelta(1)]),
        pl.Series([dt.datetime(2020, 1, 1)]).dt.replace_time_zone("Asia/Tokyo"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_polars_frame_comes_back_exactly(box, column):
    made = pl.DataFrame({"a": column})
    for value in (made, made.lazy()):
        artifact = box.put(value)
        back = box.load(artifact, "polars")
        assert (back.schema, back.to_dicts()) == (made.schema, made.to_dicts())
        assert len(box.load(artifact)) == len(made)
    assert artifact.format == "parquet"


@pytest.mark.parametrize(
    "expression",
    [
        *(f"{BIG}::HUGEINT", f"{2**100}::HUGEINT", f"{2**127 - 1}::HUGEINT", f"'{2**128 - 1}'::UHUGEINT"),
        *(f"[{2**100}::HUGEINT]", f"{{'n': {BIG}::HUGEINT}}", f"'{10**50}'::VARINT", "1.10::DECIMAL(30, 2)"),
        *("INTERVAL 90 MINUTE", "INTERVAL 2 DAY", "INTERVAL 14 MONTH", "[INTERVAL 1 DAY]", "NULL::INTERVAL"),
        *("'b'::ENUM('z', 'b')", "'2020-01-01'::TIMESTAMP_S", "[1, 2]::INT[2]", "NULL::INT[2]", "MAP {'a': 1}", "NULL"),
        *(
            "'101'::BIT",
            "'12:00:00+02'::TIMETZ",
            f"'{'1' * 32}'::UUID",
            "'{}'::JSON",
            f"['{2**128 - 1}'::UHUGEINT]",
            "(1, 'a')",
        ),
    ],
)
def test_a_relation_comes_back_with_its_types_and_numbers(box, expression):
    relation = duckdb.sql(f"SELECT {expression} AS a")
    artifact = box.put(relation)
    back = box.load(artifact, "duckdb")
    assert (artifact.format, str(back.types)) == ("parquet", str(relation.types))
    assert back.project("a::VARCHAR").fetchall() == relation.project("a::VARCHAR").fetchall()
    assert len(box.load(artifact)) == 1


def test_a_sum_from_duckdb_reaches_pandas_as_integers(box):
    back = box.back(duckdb.sql(f"SELECT sum(n) AS total, sum(n * 0) AS total FROM (VALUES ({BIG}), (2)) t(n)"))
    assert_same(back, frame(total=[BIG + 2], total_1=[0]))


@pytest.mark.parametrize("number", [2**100, 2**127 - 1])
@pytest.mark.parametrize("reader", READERS)
def test_a_huge_integer_keeps_every_digit(box, number, reader):
    assert int(plain(box.back(duckdb.sql(f"SELECT {number}::HUGEINT AS n"), reader))[0]["n"]) == number


def test_a_failing_query_raises_its_own_error(box):
    with pytest.raises(duckdb.ConversionException):
        box.stage(duckdb.sql("SELECT (CASE WHEN range < 900000 THEN '1' ELSE 'x' END)::INT FROM range(1000000)"))
    with pytest.raises(pl.exceptions.InvalidOperationError):
        box.stage(pl.LazyFrame({"a": ["x"]}).cast(pl.Int8))


def test_a_forced_format_refuses_what_it_cannot_hold(box):
    for value, format in ((ODD["mixed"], "parquet"), ([1], "parquet"), ({}, "csv"), (pa.table({"a": [[1]]}), "csv")):
        with pytest.raises(Unstorable, match=f"as {format}"):
            box.stage(value, format)
    assert box.back(ODD["int and float"], "", "parquet")["a"].tolist() == [1, 2.5]


def test_csv_keeps_text_that_only_looks_like_something_else(box):
    made = pa.table({"country": ["NA", 'a,"b"\nc'], "id": ["12345678901234567890", "1"], "x": [0.1 + 0.2, 1e-300]})
    assert box.back(made, "arrow", "csv") == made
    assert box.read(box.put(BASE.iloc[1:], "csv")) == b"a,b,c\n2,y,\n2,y,-0.0\n"


def test_a_relation_inside_a_dict_is_stored_with_its_rows(box):
    assert box.back({"rows": duckdb.sql("SELECT 1 AS n")})["rows"].fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("library", "old", "needed", "value"),
    [
        (pd, "2.0.3", "2.1", BASE),
        (pl, "1.9.0", "1.12", pl.LazyFrame()),
        (duckdb, "0.10.3", "1.1", duckdb.sql("SELECT 1")),
    ],
    ids=["pandas", "polars", "duckdb"],
)
def test_a_library_that_is_too_old_is_named_with_the_version_needed(box, monkeypatch, library, old, needed, value):
    monkeypatch.setattr(library, "__version__", old)
    assert box.back((1, 2)) == (1, 2)
    with pytest.raises(InfraError, match=f"needs {library.__name__} {needed} or later, and {old} is installed"):
        box.stage(value)


def test_a_missing_library_is_named(box, monkeypatch):
    artifact = box.put(BASE)
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(InfraError, match="pip install polars"):
        box.load(artifact, "polars")
