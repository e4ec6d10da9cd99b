import csv
import errno
import json
import os
import pickle
import shutil
import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import fsspec
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from storing import Box, version

from barca_core.model.nodes import Sink
from barca_core.sinks.export import export
from barca_core.sinks.paths import shared_suffixes
from barca_core.sinks.state import sink_states
from barca_core.values.errors import Lost, Unstorable

FRAME = pd.DataFrame({"g": ["x/y", None, "z", "z"], "v": [1, 2, 3, 4]})


class Site:
    def __init__(self, root):
        self.root, self.box = root / "project", Box(root)
        self.root.mkdir()

    def export(self, path, values, dimensions=(), current=None, **options):
        values = values if dimensions else {(): values}
        items = [(key, self.box.put(value)) for key, value in values.items()]
        shared = shared_suffixes(dimensions, values)
        export(self.box, Sink(path, 1, **options), str(self.root), {}, dimensions, items, current, shared)

    def states(self, path, dimensions=(), keys=((),)):
        return sink_states(self.box.registry, Sink(path, 1), str(self.root), {}, dimensions, keys)

    def files(self):
        return sorted(str(path.relative_to(self.root)) for path in self.root.rglob("*") if path.is_file())


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_the_format_is_the_serializer_then_the_extension_then_the_artifacts(site):
    for name in ("a.csv", "a.json", "a.pkl", "a.PARQUET", "a.bin"):
        site.export(f"out/{name}", FRAME)
    site.export("out/b.json", FRAME, serializer="csv")
    out = site.root / "out"
    assert (out / "a.csv").read_text() == (out / "b.json").read_text() == "g,v\nx/y,1\n,2\nz,3\nz,4\n"
    assert json.loads((out / "a.json").read_text())[1] == {"g": None, "v": 2}
    for back in (pd.read_pickle(out / "a.pkl"), pd.read_parquet(out / "a.PARQUET"), pd.read_parquet(out / "a.bin")):
        pd.testing.assert_frame_equal(back, FRAME)


def test_parquet_is_exported_with_the_compression_that_every_reader_has(site):
    site.export("a.parquet", FRAME)
    site.export("ds/", FRAME)
    for name in ("a.parquet", "ds/part-0.parquet"):
        assert pq.read_metadata(site.root / name).row_group(0).column(0).compression == "SNAPPY"


def test_rows_make_a_table_and_a_pickle_keeps_the_library(site):
    site.export("a.csv", [{"a": 1}, {"b": "x"}])
    assert (site.root / "a.csv").read_text() == "a,b\n1,\n,x\n"
    site.export("a.pkl", pl.DataFrame({"a": [1]}))
    assert type(pickle.loads((site.root / "a.pkl").read_bytes())) is pl.DataFrame


def test_a_failed_export_leaves_the_old_file(site):
    site.export("a.csv", FRAME)
    before = site.states("a.csv")
    with pytest.raises(Unstorable, match=r"table.*int"):
        site.export("a.csv", 3)
    assert (site.states("a.csv"), site.files(), os.listdir(site.box.scratch)) == (before, ["a.csv"], [])


def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(site):
    (site.root / "real.json").touch(0o600)
    (site.root / "a.json").symlink_to("real.json")
    site.export("a.json", [1])
    assert ((site.root / "real.json").read_text(), (site.root / "real.json").stat().st_mode & 0o777) == ("[1]", 0o600)


def test_editing_an_export_leaves_the_cache_alone_and_a_lost_artifact_is_not_exported(site):
    artifact = site.box.put([1])
    arguments = (site.box, Sink("a.json", 1), str(site.root), {}, (), [((), artifact)], None)
    export(*arguments)
    (site.root / "a.json").write_text("[2]")
    assert site.box.load(artifact) == [1]
    (site.box.folder / artifact.path).write_text("[3]")
    with pytest.raises(Lost):
        export(*arguments)


def test_each_key_has_a_file_of_its_own_inside_the_folder(site):
    site.export("out/f.json", {("emea", "1"): 0}, ["region", "n"])
    assert site.files() == ["out/f_n_1_region_emea.json"]
    texts = [
        "",
        "..",
        "../../x",
        "a/b",
        "a%2Fb",
        "a_b",
        "a b",
        "é" * 300,
        "é" * 301,
        "\0",
        "\ud800",
        "1",
        "1_b_2",
        "2_b_1",
    ]
    keys = [(a, b) for a in texts for b in ("1", "2_b_1", "..")]
    site.export("out/g.json", {key: n for n, key in enumerate(keys)}, ["a", "b"])
    assert sorted(json.loads(path.read_text()) for path in site.root.glob("out/g*")) == list(range(len(keys)))
    site.export("data/", {key: {"n": n} for n, key in enumerate(keys)}, ["a", "b"])
    assert len(list(site.root.glob("data/a=*/b=*/part-0.jsonl"))) == len(keys)


def test_a_dataset_has_hives_layout_and_other_tools_read_it(site):
    site.export("ds/", {("a b",): FRAME.assign(k="a b")}, ["k"], partition_by=("g",), rows_per_file=1)
    parts = ["__HIVE_DEFAULT_PARTITION__/part-0", "x%2Fy/part-0", "z/part-0", "z/part-1"]
    assert site.files() == ["ds/_barca_sink.json", *(f"ds/k=a%20b/g={part}.parquet" for part in parts)]
    assert pd.read_parquet(site.root / site.files()[1]).columns.tolist() == ["v"]
    rows = [(1, "a b", "x/y"), (2, "a b", None), (3, "a b", "z"), (4, "a b", "z")]
    assert pl.read_parquet(site.root / "ds").sort("v").rows() == rows
    # Early versions of DuckDB 1 don't know Hive's word for null.
    g = "g" if version(duckdb) >= (2, 0) else "nullif(g, '__HIVE_DEFAULT_PARTITION__')"
    assert (
        duckdb.read_parquet(f"{site.root}/ds/**/*.parquet", hive_partitioning=True)
        .select(f"v, k, {g}")
        .order("v")
        .fetchall()
        == rows
    )


def test_a_key_rewrites_only_its_folder_and_a_removed_key_loses_its_own(site):
    keys = [("a",), ("b",), ("c",)]
    site.export("ds/", dict.fromkeys(keys, FRAME), ["k"], keys, rows_per_file=2)
    before = site.states("ds/", ["k"], keys)
    site.export("ds/", {("a",): FRAME[:1]}, ["k"], rows_per_file=2)
    site.export("ds/", {}, ["k"], keys[:2])
    after = site.states("ds/", ["k"], keys)
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, True, False]
    assert after[1:2] == site.states("ds/", ["k"], keys[1:2])
    assert sorted(os.listdir(site.root / "ds")) == ["_barca_sink.json", "k=a", "k=b"]
    assert os.listdir(site.root / "ds/k=a") == ["part-0.parquet"]


@pytest.mark.parametrize(("exported", "name"), [(False, "part-0.parquet"), (True, "notes.txt"), (True, "g=z/mine.csv")])
def test_a_folder_with_someone_elses_file_is_refused(site, exported, name):
    (site.root / "ds").mkdir()
    if exported:
        site.export("ds/", FRAME, partition_by=("g",))
    (site.root / "ds" / name).write_text("mine")
    before = site.files()
    with pytest.raises(Unstorable, match=f"{name}.*did not write"):
        site.export("ds/", FRAME)
    assert site.files() == before


def test_mistakes_are_explained(site):
    with pytest.raises(Unstorable, match="'day', and the columns are: g, v"):
        site.export("ds/", FRAME, partition_by=("day",))
    with pytest.raises(Unstorable, match="End the path with /"):
        site.export("ds", FRAME)
    with pytest.raises(Unstorable, match="nowhere") as caught:
        site.export("nowhere://me:hunter2@place/a.json", 1)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("path", "file"), [("a.csv", "a.csv"), ("ds/", "ds/part-0.parquet")])
def test_the_state_follows_the_exported_files(site, path, file):
    seen = site.states(path)
    assert seen == [""]
    site.export(path, FRAME)
    seen += site.states(path)
    assert site.states(path) == seen[-1:]
    (site.root / file).write_text("edited")
    assert site.states(path) != seen[-1:]
    (site.root / file).unlink()
    assert site.states(path) != seen[-1:]


def test_a_url_takes_files_and_datasets(site):
    memory = fsspec.filesystem("memory")
    url, keys = f"memory://{uuid.uuid4()}", [("a",), ("b",)]
    for path in (f"{url}/f.json", f"{url}/ds/"):
        site.export(path, dict.fromkeys(keys, FRAME), ["k"], keys, rows_per_file=2)
        before = site.states(path, ["k"], keys)
        assert all(before)
        assert before[:1] == site.states(path, ["k"], keys[:1])
        site.export(path, {("a",): FRAME[:1]}, ["k"], keys[:1], rows_per_file=2)
        assert site.states(path, ["k"], keys)[0] != before[0]
    names = [name.split("/", 2)[2] for name in memory.find(url)]
    assert names == ["ds/_barca_sink.json", "ds/k=a/part-0.parquet", "f_k_a.json", "f_k_b.json"]


def test_a_failed_write_to_a_url_leaves_no_draft(site, monkeypatch):
    memory, url = fsspec.filesystem("memory"), f"memory://{uuid.uuid4()}"

    def refuse(*_):
        raise PermissionError("it is in use")

    monkeypatch.setattr(type(memory), "mv", refuse)
    with pytest.raises(Unstorable, match="it is in use"):
        site.export(f"{url}/f.json", FRAME)
    assert memory.find(url) == []


@pytest.mark.parametrize("obstacle", ["none", "another file system", "a mount"])
def test_a_kill_at_any_moment_leaves_a_dataset_no_stray_part(site, monkeypatch, obstacle):
    dataset = site.root / "lake"
    site.export("lake/", {("k",): FRAME}, ("d",), partition_by=("g",), rows_per_file=1)
    old, seen = set(dataset.rglob("*.parquet")), []

    def watched(move):
        def watch(source, target):
            inside = [
                str(path).startswith(str(dataset if obstacle == "a mount" else site.root)) for path in (source, target)
            ]
            if obstacle != "none" and inside[0] != inside[1] and os.path.lexists(source):
                raise OSError(errno.EXDEV, "Invalid cross-device link")
            seen.append(set(dataset.rglob("*.parquet")))
            move(source, target)
            seen.append(set(dataset.rglob("*.parquet")))

        return watch

    monkeypatch.setattr(os, "rename", watched(os.rename))
    monkeypatch.setattr(os, "replace", watched(os.replace))
    site.export("lake/", {("k",): FRAME}, ("d",))
    new = {dataset / "d=k/part-0.parquet"}
    assert seen[-1] == new and all(parts <= old or parts == new for parts in seen)
    assert obstacle == "a mount" or all(parts in (old, set(), new) for parts in seen)
    assert site.files() == ["lake/_barca_sink.json", "lake/d=k/part-0.parquet"]


def test_what_a_killed_export_left_in_a_dataset_is_removed(site):
    site.export("lake/", {("k",): FRAME}, ("d",))
    shutil.copytree(site.root / "lake/d=k", site.root / "lake/.barca-tmp-0123")
    site.export("lake/", {("k",): FRAME}, ("d",), current=[("k",)])
    assert site.files() == ["lake/_barca_sink.json", "lake/d=k/part-0.parquet"]


EXACT = {
    "id": [2**63 - 1, None, -1],
    "share": [0.1 + 0.2, 1e-300, float("inf")],
    "price": [Decimal("12345678901234567890.10"), None, Decimal("0.00")],
    "note": ["=1+1", 'a,"b"\r\nc', "only\rthis"],
    "code": ["007", " é ", "NaN"],
}


@pytest.mark.parametrize("library", ["arrow", "pandas", "polars", "duckdb", "dicts"])
def test_a_csv_has_the_exact_values(site, library):
    table = pa.table(EXACT)
    tables = {
        "arrow": lambda: table,
        "pandas": lambda: table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
        "polars": lambda: pl.from_arrow(table),
        "duckdb": lambda: duckdb.from_arrow(table),
        "dicts": table.to_pylist,
    }
    site.export("t.csv", tables[library]())
    with (site.root / "t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for (name, cells), read in zip(EXACT.items(), (int, float, Decimal, str, str), strict=True):
        assert [read(row[name]) if row[name] else None for row in rows] == cells


def test_a_csv_keeps_nanoseconds_and_tells_nan_from_null(site):
    table = pa.table({"at": pa.array([1, 1], pa.timestamp("ns")), "x": [float("nan"), None]})
    for value in (table, duckdb.from_arrow(table), pl.from_arrow(table)):
        site.export("t.csv", value)
        lines = (site.root / "t.csv").read_text().lower().splitlines()[1:]
        assert [line[19:] for line in lines] == [".000000001,nan", ".000000001,"]


def sheet(path):
    return [[(cell.value, cell.data_type) for cell in row] for row in openpyxl.load_workbook(path).active.rows]


def test_a_workbook_has_typed_cells_and_no_formula(site):
    noon = datetime(2024, 3, 1, 12, 30, 1)
    cells = {
        "=name": ("=1+1", "=1+1", "s"),
        "error": ("#N/A", "#N/A", "s"),
        "markup": (" <a>&\r\n", " <a>&\r\n", "s"),
        "count": (7, 7, "n"),
        "id": (2**53 + 1, "9007199254740993", "s"),
        "share": (0.1 + 0.2, 0.1 + 0.2, "n"),
        "price": (Decimal("1.50"), 1.5, "n"),
        "nan": (float("nan"), None, "n"),
        "flag": (True, True, "b"),
        "day": (noon.date(), datetime(2024, 3, 1), "d"),
        "old": (date(1850, 1, 2), "1850-01-02", "s"),
        "zoned": (noon.replace(tzinfo=ZoneInfo("Asia/Tokyo")), noon, "d"),
        "time": (noon.time(), noon.time(), "d"),
        "span": (timedelta(hours=30), timedelta(hours=30), "d"),
        "list": (["é"], '["é"]', "s"),
    }
    site.export("t.xlsx", pa.table({name: [given] for name, (given, *_) in cells.items()}))
    assert sheet(site.root / "t.xlsx") == [[(name, "s") for name in cells], [cell[1:] for cell in cells.values()]]


def test_a_workbook_takes_mixed_columns_and_refuses_what_a_sheet_cannot_hold(site):
    site.export("t.xlsx", pd.DataFrame({"year": [2024, "total"], "on": [pd.NaT, pd.NA], "bell": ["\a", "_x0007_"]}))
    assert [row[:2] for row in sheet(site.root / "t.xlsx")[1:]] == [
        [(2024, "n"), (None, "n")],
        [("total", "s"), (None, "n")],
    ]
    with pytest.raises(Unstorable, match="1,048,575 rows"):
        site.export("t.xlsx", pa.table({"n": pa.nulls(1_048_576, pa.int8())}))
    with pytest.raises(Unstorable, match="A2 would have 40,000"):
        site.export("t.xlsx", [{"text": "x" * 40_000}])
    assert len(sheet(site.root / "t.xlsx")) == 3
