import datetime as dt
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from storing import Box, assert_same, plain, seeded, version

from barca_core.model.errors import InfraError
from barca_core.values.errors import Unstorable
from barca_pandas import parquet

BIG = 2**62 + 1
READERS = {
    "": pd.DataFrame,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "polars_lazy": pl.LazyFrame,
    "arrow": pa.Table,
    "duckdb": duckdb.DuckDBPyRelation,
}


@pytest.fixture
def box(tmp_path):
    return Box(tmp_path)


def objects(*cells):
    return pd.Series(cells, dtype=object)


def frame(**columns):
    return pd.DataFrame(columns)


DAYS = pd.date_range("2024-03-30", periods=3)
BASE = frame(a=[1, 2, 2], b=["x", "y", "y"], c=[0.5, np.nan, -0.0])
ORDINARY = {
    "numbers": frame(**{t: np.array([0, 1], t) for t in ("bool", "int8", "uint64", "float16", "float32")}),
    "object strings": frame(a=objects("x", None), b=objects("x", np.nan), c=objects(pd.NA, "x"), d=objects(None, None)),
    "strings": frame(a=pd.array(["x", None], "string"), b=pd.array(["x", None], "string[python]"), c=["x", None]),
    "nullable": frame(a=pd.array([BIG, None]), b=pd.array([True, None]), c=pd.array([1.5, None], "Float32")),
    "object scalars": frame(a=objects(BIG, None), b=objects(True, np.nan), c=objects(b"x", b""), d=objects(1.5, 2.0)),
    "dates": frame(a=[dt.date(1, 1, 1), None], b=[dt.time(1, 2, 3, 4), None], c=[dt.date(2020, 1, 1), pd.NaT]),
    "datetimes": frame(**{u: np.array([1, "NaT"], f"M8[{u}]") for u in ("s", "ms", "us", "ns")}),
    "durations": frame(**{u: np.array([1, "NaT"], f"m8[{u}]") for u in ("s", "ns")}),
    "zones": frame(a=DAYS.tz_localize("Europe/Oslo"), b=DAYS.tz_localize("UTC").as_unit("s")),
    "offset": frame(a=pd.to_datetime(["2024-01-01T00:00+02:00", None])),
    "periods": frame(a=DAYS.to_period("M").insert(0, pd.NaT)),
    "by month": BASE.set_axis(DAYS.to_period("D")),
    "decimals": frame(a=[Decimal("1.10"), None, Decimal("-200.00")]),
    "lists": frame(a=[["x"], [], None], b=[{"k": 1}, {"k": None}, {"k": BIG}]),
    "categories": frame(
        a=pd.Categorical(["x", None], ["z", "x", "a"], ordered=True),
        b=pd.Categorical([3, 1], [3, 2, 1]),
        c=pd.Categorical([None, None], ["x"]),
        d=pd.Categorical([True, False]),
        e=pd.Categorical(objects("x", "y")),
    ),
    "bins": frame(a=pd.cut([1, 5, 99], [0, 2, 9]), b=pd.qcut([1.0, 2.0, 3.0], 2)),
    "by bin": BASE.groupby([pd.cut(BASE["a"], [0, 1, 5]), "b"], observed=True)[["c"]].sum(),
    "arrow dtypes": BASE.convert_dtypes(dtype_backend="pyarrow"),
    "filtered": BASE.iloc[[2, 0]],
    "stepped": BASE.iloc[::-2],
    "named range": BASE.rename_axis("n"),
    "grouped": BASE.groupby(["a", "b"]).sum(),
    "unsorted levels": pd.concat({"train": BASE, "test": BASE}),
    "unsorted column levels": pd.concat({"z": BASE[["a"]], "y": BASE[["c"]]}, axis=1),
    "unused labels": BASE.set_index([DAYS[::-1].tz_localize("UTC"), DAYS.to_period("D"), "b"])[1:],
    "missing labels": BASE.groupby(["c", "b"], dropna=False, sort=False).sum(),
    "aggregated": BASE.groupby("b").agg({"a": ["min", "max"]}),
    "pivoted": BASE.pivot_table(index="b", columns="a", values="c"),
    "index named like a column": BASE.set_index("a", drop=False),
    "daily": BASE.set_axis(DAYS),
    "described": BASE.describe(),
    "numbered columns": pd.DataFrame(np.eye(2)),
    "noted": (sourced := BASE.copy(), sourced.attrs.update(source="shop"))[0],
    "named categories": frame(a=pd.Categorical(["x"], pd.Index(["x"], name="letter"))),
    "no rows": BASE.iloc[:0].astype({"b": object, "a": "category"}),
}
ODD = {
    "mixed": frame(a=[1, "x"]),
    "int and float": frame(a=objects(1, 2.5)),
    "two kinds of missing": frame(a=objects("x", None, np.nan)),
    "ragged dicts": frame(a=[{"x": 1}, {"y": 2}]),
    "tuples": frame(a=[(1, 2)], b=[[(1, 2)]]),
    "bytearrays": frame(a=[[bytearray(b"x")]]),
    "scales": frame(a=[Decimal("1.1"), Decimal("1.10")]),
    "huge": frame(a=[2**70]),
    "surrogate": frame(a=objects("\ud800")),
    "complex": frame(a=[1j]),
    "sparse": frame(a=pd.arrays.SparseArray([0, 1])),
    "same names": pd.DataFrame([[1, 2]], columns=["a", "a"]),
    "mixed names": pd.DataFrame([[1, 2]], columns=[1, "1"]),
    "no columns": BASE[[]],
    "nothing": pd.DataFrame(),
    "holidays": BASE.set_axis(pd.bdate_range("2024-01-01", periods=3, freq="C", holidays=["2024-01-02"])),
    "attrs": (noted := BASE.copy(), noted.attrs.update(unit=(1, 2)))[0],
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_frame_comes_back_exactly_from_parquet(box, name):
    artifact = box.put(ORDINARY[name])
    assert artifact.format == "parquet"
    back = box.load(artifact)
    assert_same(back, ORDINARY[name])
    for position in range(back.shape[1] if len(back) else 0):
        back.iat[0, position] = back.iat[-1, position]
    for reader, kind in READERS.items():
        table = box.load(artifact, reader)
        assert (type(table), len(plain(table))) == (kind, len(back))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ORDINARY)
def test_other_programs_find_in_a_frames_file_what_pyarrow_would_write(box, name):
    for made in (ORDINARY[name], ORDINARY[name].iloc[1:]):
        stored, expected = pq.ParquetFile(box.folder / box.put(made).path).read(), parquet._converted(made)
        assert stored.schema.pandas_metadata == expected.schema.pandas_metadata
        assert plain(stored) == plain(expected)


def test_frames_with_the_same_columns_share_no_labels(box):
    artifact = box.put(BASE)
    changed = box.load(artifact)
    changed.columns.name = "name"
    assert_same(box.load(artifact), BASE)
    numbered = box.put(pd.DataFrame([[1, 2]]))
    assert not np.shares_memory(box.load(numbered).columns.values, box.load(numbered).columns.values)


@pytest.mark.parametrize("name", ODD)
def test_an_odd_frame_comes_back_exactly(box, name):
    assert_same(box.back(ODD[name]), ODD[name])


CELLS = [
    (st.integers(-(2**63), 2**63 - 1), ["int64", "Int64", "category", object, "int64[pyarrow]"]),
    (st.none() | st.integers(-9, 9), ["Int8", "float32", "category", object]),
    (st.floats(), ["float64", "Float64", object]),
    (st.none() | st.text(max_size=2), [str, "string", "category", object]),
    (st.none() | st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1)), ["M8[us]", "M8[ns, UTC]", object]),
    (st.none() | st.decimals(-9, 9, places=1) | st.dates(), [object]),
    (st.lists(st.none() | st.integers() | st.floats(allow_nan=False), max_size=2), [object]),
    (st.dictionaries(st.sampled_from("ab"), st.none() | st.booleans()), [object]),
]


@st.composite
def frames(draw):
    rows, columns = draw(st.integers(0, 3)), {}
    for name in "abc"[: draw(st.integers(1, 3))]:
        cells, dtypes = draw(st.sampled_from(CELLS))
        values = draw(st.lists(cells, min_size=rows, max_size=rows))
        columns[name] = pd.Series(values, dtype=draw(st.sampled_from(dtypes)))
    made = pd.DataFrame(columns)
    return made.set_index("a") if len(columns) > 1 and draw(st.booleans()) else made


def test_any_frame_comes_back_exactly(box):
    @seeded(200)
    @given(frames())
    def check(made):
        assert_same(box.back(made), made)

    check()


def test_any_frame_with_two_levels_unstacks_as_it_did(box):
    labels = [["z", "a", "m"], [3, 1, 2], list(DAYS[::-1])]

    @seeded(40)
    @given(st.sampled_from(labels), st.permutations(range(6)), st.integers(1, 6), st.booleans())
    def check(outer, order, kept, by_concat):
        inner = pd.DataFrame({"v": [1, 2]}, ["q", "p"])
        made = pd.concat({label: inner * n for n, label in enumerate(outer)})
        made = (made if by_concat else made.reset_index().set_index(["level_0", "level_1"])).iloc[order[:kept]]
        assert box.put(made).format == "parquet"
        for level in (0, 1):
            assert_same(box.back(made).unstack(level), made.unstack(level))

    check()


def test_categories_survive_several_row_groups(box):
    codes = np.repeat(np.array([2, -1, 0], "int8"), 450_000)
    made = frame(a=pd.Categorical.from_codes(codes, ["c", "b", "a"]), b=np.arange(len(codes)))
    assert box.back(made).equals(made)


@pytest.mark.filterwarnings("error")
def test_a_wide_frame_takes_another_column_without_a_warning(box):
    assert box.back(pd.DataFrame(np.eye(150))).assign(more=1).shape == (150, 151)


def test_a_frame_made_from_another_librarys_table_is_writable(box):
    made = ORDINARY["zones"].assign(c=pd.Categorical(["x", "y", "x"]), n=[1, 2, 3], d=DAYS, f=0.5)
    for table in (pa.Table.from_pandas(made), pa.Table.from_pandas(made[["n"]]), pl.from_pandas(made)):
        back = box.back(table)
        for position in range(back.shape[1]):
            back.iat[0, position] = back.iat[1, position]
        assert back["n"].tolist() == [2, 2, 3]


def test_an_index_survives_a_forced_format_and_a_trip_through_arrow(box):
    made = frame(k=["a", "b"], n=objects(1, 2.5)).set_index("k")
    for back in (box.back(made, "", "parquet"), box.back(pa.Table.from_pandas(made))):
        assert back["n"].to_dict() == {"a": 1, "b": 2.5}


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


class Metadata(pd.DataFrame):
    pass


def test_a_series_and_a_subclass_keep_their_types(box):
    pd.testing.assert_series_equal(box.back(BASE["b"]), BASE["b"])
    assert type(box.back(Metadata(BASE))) is Metadata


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
