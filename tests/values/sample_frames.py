"""pandas frames for the tests of storage, and the type that each reader gives."""

import datetime as dt
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

BIG = 2**62 + 1
READERS = {
    "": pd.DataFrame,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "polars_lazy": pl.LazyFrame,
    "arrow": pa.Table,
    "duckdb": duckdb.DuckDBPyRelation,
}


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
