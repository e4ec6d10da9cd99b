import dataclasses
import datetime as dt
import enum
import json
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from storing import Box, to_json

from barca_core.values.jsonable import sample

Point = dataclasses.make_dataclass("Point", ["x"])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({1: (2, {4, 3}), None: float("nan"), (1, 2): 10**30}, {"1": [2, [3, 4]], "null": None, "[1, 2]": 10**30}),
        ([dt.date(2020, 1, 2), dt.timedelta(seconds=2), Decimal("1.10"), b"x"], ["2020-01-02", 2.0, "1.10", "eA=="]),
        (
            [np.int64(1), np.array([[np.inf]]), np.array(["2020-01-02"], "M8[ns]")],
            [1, [[None]], ["2020-01-02T00:00:00"]],
        ),
        ([Point(1), enum.Enum("E", {"A": "a"}).A, range(2), "é\ud800"], [{"x": 1}, "a", "range(0, 2)", "é\ud800"]),
        ([np.dtype("int8"), np.int8, pd.NaT, pl.Series([1])], ["dtype('int8')", "<class 'numpy.int8'>", None, [1]]),
        (pd.Series([1, 2], index=["a", "b"]), {"a": 1, "b": 2}),
        (pd.DataFrame({"a": [1], "f": [np.nan]}, pd.Index(["p"], name="i")), [{"a": 1, "f": None, "i": "p"}]),
        (pd.DataFrame({"a": [1]}).set_index("a", drop=False), [{"a": 1}]),
        (pd.DataFrame(index=range(2)), [{}, {}]),
        ({"t": pl.LazyFrame({"a": [1]})}, {"t": [{"a": 1}]}),
    ],
)
def test_any_value_is_shown_as_valid_json(value, expected):
    assert json.loads(to_json(value).decode(), parse_constant=pytest.fail) == expected


def test_cycles_and_deep_nesting_are_cut_off():
    ring, deep = [1], ()
    ring.append(ring)
    for _ in range(5000):
        deep = ({"a": deep},)
    assert to_json(ring) == b'[1,"..."]'
    assert b'"..."' in to_json(deep)


def test_shapes_say_what_a_result_holds(tmp_path):
    box = Box(tmp_path)
    table = {"type": "table", "rows": 2, "columns": [{"name": "a", "type": "int64"}]}
    assert box.stage(pd.DataFrame({"a": [1, 2]})).shape == table
    assert box.stage(pd.DataFrame({"a": [1, 2]}, index=[4, 2])).shape == table
    assert box.stage(duckdb.sql("SELECT range AS a FROM range(2)")).shape == table
    assert box.stage(pd.DataFrame({"a": [1, 2]}), "pickle").shape == table
    columns = [{"name": "a", "type": "int | float"}, {"name": "b", "type": "null"}]
    assert box.stage([{"a": 1}, {"a": 2.5, "b": None}]).shape == {"type": "list", "rows": 2, "columns": columns}
    assert [box.stage(value).shape for value in ({"k": 1}, {1})] == [{"type": "dict", "keys": ["k"]}, {"type": "set"}]


def test_a_sample_is_the_first_rows(tmp_path):
    box = Box(tmp_path)
    frame = pd.DataFrame({"a": [1, 2, 3]}, index=[7, 2, 9])
    for artifact in (box.put(frame), box.put(frame, "csv"), box.put(frame.to_dict("records"))):
        assert sample(box, artifact, 2) == [{"a": 1}, {"a": 2}]
    assert sample(box, box.put({"a": 1, "b": 2}), 1) == {"a": 1}
    assert sample(box, box.put({1}), 1) is None


def test_a_time_that_python_has_no_room_for_is_shown_as_text(tmp_path):
    box = Box(tmp_path)
    query = "SELECT 'infinity'::TIMESTAMP AS a, ['-infinity'::DATE, '2020-01-02'] AS b, {'t': a} AS c"
    artifact = box.put(duckdb.sql(query))
    expected = [{"a": "infinity", "b": ["-infinity", "2020-01-02"], "c": {"t": "infinity"}}]
    assert sample(box, artifact, 1) == json.loads(to_json(box.restore(artifact, ""))) == expected
