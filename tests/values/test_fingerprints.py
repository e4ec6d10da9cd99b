import collections
import copy
import dataclasses
import datetime as dt
import os
import pathlib
import re
import subprocess
import sys
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from storing import fingerprint, fingerprints

from barca_core.values.errors import Unstorable


@dataclasses.dataclass
class Listing:
    names: object


def adder(n):
    return lambda x: x + n


DISTINCT = [
    *(None, "None", 1, 1.0, True, "1", b"1", 10**5000, "a\0", "x" * 99, "x" * 100, Decimal(1), Decimal("1.0")),
    *([], (), {}, set(), frozenset(), [1], (1,), [[1]], [1, 2], [2, 1], ["a", "b"], ["a', 'b"], [[1], 2], [[1, 2]]),
    *({1: 2}, {2: 1}, {"1": 2}, {"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": 1.0, "b": 2}, {"a": True, "b": 2}),
    *(collections.OrderedDict(a=1, b=2), collections.OrderedDict(b=2, a=1), collections.Counter(a=1, b=2)),
    *(Listing(1), Listing(2), pathlib.Path("a"), pathlib.Path("b"), re.compile("a"), re.compile("b"), int, str),
    *(dt.date(2020, 1, 1), dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 1, tzinfo=dt.UTC), pd.Timestamp(2020, 1, 1)),
    *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, "int64"), np.float64(1), np.array([1], object), np.array(1.0)),
    *(np.zeros(1, [("a", "i1")]), np.zeros(1, [("b", "i1")]), np.ma.array([1], mask=[0]), np.ma.array([1], mask=[1])),
    *(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), pd.DataFrame({"a": [1]}, index=[1]), pd.Series([1])),
    *(pd.Series([1], dtype="Int64"), pd.Series([1, None], dtype="Int64"), pd.Series([None, 1], dtype="Int64")),
    *(pd.Series(pd.arrays.SparseArray([0, 1])), pd.Series(pd.arrays.SparseArray([1, 0]))),
    *(pd.Series(["a"]), pd.Series(["b"]), pd.Series(["a"], dtype="category"), pd.Series(["b"], dtype="category")),
    *(pl.DataFrame({"a": [1]}), pl.DataFrame({"a": [2]}), pl.DataFrame({"b": [1]}), pl.DataFrame({"a": ["1"]})),
    *(pa.table({"a": [1, None]}), pa.table({"a": [None, 1]}), pa.table({"b": [1, None]}), pa.array([1], pa.int8())),
    *(pa.table({"a": [1]}, metadata=metadata) for metadata in (None, {"v": "1"}, {"v": "2"})),
    *(pa.table([[1]], pa.schema([pa.field("a", pa.int64(), *said)])) for said in ([False], [True, {"unit": "m"}])),
    *(
        pa.DictionaryArray.from_arrays(*parts)
        for parts in (([0, 1], ["a", "b"]), ([1, 0], ["b", "a"]), ([0, 1], [*"abc"]))
    ),
    *(pa.array([[n]], pa.list_(pa.time64("ns"))) for n in (1000, 1001, 1002)),
    *(pa.array([[("k", {"t": n})]], pa.map_(pa.string(), pa.struct({"t": pa.time64("ns")}))) for n in (1, 2)),
    *(pa.array([[n]], pa.list_(pa.timestamp("us"))) for n in (2**63 - 1, 2**62, 2**62 + 1)),
    *(pd.MultiIndex([level, [0]], [codes, [0, 0]]) for level, codes in (([1, 2], [0, 1]), ([2, 1], [1, 0]))),
    *(adder(1), adder(2), lambda: 1, lambda: 2, "a".upper, "b".upper, len),
]


def test_values_that_differ_in_content_type_or_shape_differ():
    for digests in (list(map(fingerprint, DISTINCT)), fingerprints(DISTINCT)):
        assert len(set(digests)) == len(DISTINCT)
        assert "\0" not in "".join(digests)


def test_a_copy_is_the_same():
    assert fingerprints(copy.deepcopy(DISTINCT)) == fingerprints(DISTINCT)


def test_order_of_dicts_counts_only_when_asked():
    for wrap in (lambda d: d, lambda d: [Listing(d)], lambda d: collections.defaultdict(list, d)):
        for second in (2, [2]):
            one, other = wrap({"a": 1, 7: second}), wrap({7: second, "a": 1})
            assert fingerprint(one) == fingerprint(other)
            assert fingerprint(one, ordered=True) != fingerprint(other, ordered=True)


def test_layout_in_memory_does_not_count():
    shared, grid = [1], np.arange(6).reshape(2, 3)
    for one, other in (
        ([shared, shared], [[1], [1]]),
        (grid, np.asfortranarray(grid)),
        (np.array([np.nan]), -np.array([np.nan])),
        (pa.chunked_array([[1], [None, 2]]), pa.chunked_array([[0, 1, None, 2]])[1:]),
        (pl.concat([pl.Series(["a"]), pl.Series(["b"])], rechunk=False), pl.Series(["a", "b"])),
        (
            pa.chunked_array([pa.array([x]).dictionary_encode() for x in "ab"]),
            pa.chunked_array([pa.array([*"ab"]).dictionary_encode()]),
        ),
        (pl.Series(["b", "a", "b"], dtype=pl.Categorical)[1:], pl.Series(["a", "b"], dtype=pl.Categorical)),
        ({0, 8}, {8, 0}),
    ):
        assert fingerprint(one) == fingerprint(other)


def test_cycles_deep_nesting_and_heavy_sharing_are_handled():
    def ring(n):
        value = Listing({"n": n})
        value.names["self"] = value
        return value

    def deep(n):
        for _ in range(5000):
            n = [n, n]
        return n

    for make in (ring, deep):
        assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_it_is_the_same_in_every_process():
    script = """
import types
from barca_core.values.fingerprint import fingerprint
value = [set("abcdef"), types.SimpleNamespace(a=frozenset("xyz")), object(), lambda x: x in {"p", "q"}]
print(fingerprint(value, None))
"""
    environs = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "123")
    assert len({subprocess.check_output([sys.executable, "-c", script], env=env) for env in environs}) == 1


def test_what_has_no_content_is_refused():
    with pytest.raises(Unstorable, match="lock"):
        fingerprint([threading.Lock()])
