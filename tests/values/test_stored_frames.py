"""A pandas frame comes back from the store as it was."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_frames import BASE, DAYS, ODD, ORDINARY, READERS, frame, objects
from storing import assert_same, plain, seeded

from barca_pandas import parquet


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


class Metadata(pd.DataFrame):
    pass


def test_a_series_and_a_subclass_keep_their_types(box):
    pd.testing.assert_series_equal(box.back(BASE["b"]), BASE["b"])
    assert type(box.back(Metadata(BASE))) is Metadata
