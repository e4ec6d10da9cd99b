import collections
import datetime
import enum
import gc
import json
import os
import subprocess
import sys
import threading
import tracemalloc
import types
import uuid

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from storing import Box, assert_same, seeded

from barca_core.host.registry import Entry, Registry
from barca_core.model.digests import digest
from barca_core.model.errors import UsageError
from barca_core.model.providers import Provider
from barca_core.model.results import Artifact
from barca_core.values.errors import LossKind, Lost, Unstorable

Point = collections.namedtuple("Point", "x y")
Size = enum.IntEnum("Size", "S M")
Mood = enum.StrEnum("Mood", "GOOD")


class Text(str):
    pass


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


INEXACT = [
    *((1, 2), {1}, {1: 2}, {None: 1}, {True: 1}, {1.5: 1}, {Text("k"): 1}, Text("a"), Size.S, Mood.GOOD, Point(1, 2)),
    *(float("nan"), -float("nan"), float("inf"), -float("inf"), 2**64, -(2**63) - 1, "\ud800", b"a", bytearray(b"a")),
    *(collections.OrderedDict(a=1), datetime.date(2020, 1, 1), uuid.UUID(int=1), np.float64(1), np.int64(1)),
]
# A value alone, in a large dict, late in a long list, and in a column: each takes another path.
PLACES = [
    lambda value: value,
    lambda value: {"pad": "x" * 70_000, "none": None, "v": [value]},
    lambda value: [*["x" * 9] * 2500, None, {"v": value}],
    lambda value: [{"pad": "x" * 70_000, "v": each} for each in (0.5, 1.5, value)],
]


@pytest.mark.parametrize("place", PLACES)
def test_what_json_would_change_is_pickled(box, place):
    for value in map(place, INEXACT):
        artifact = box.put(value)
        assert artifact.format == "pickle"
        assert_same(box.load(artifact), value)


@pytest.mark.parametrize("place", PLACES)
def test_plain_data_is_valid_json(box, place):
    shared = [1]
    for value in map(place, [None, True, 2**64 - 1, -0.0, 1e22, 5e-324, "é\n\0{\u2028", [shared, shared], {"": {}}]):
        artifact = box.put(value)
        assert artifact.format == "json"
        assert_same(box.load(artifact), value)
        assert json.loads(box.read(artifact)) == value


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.dates()
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=6,
)


def test_any_value_comes_back_exactly(box):
    @seeded(150)
    @given(anything, st.sampled_from(PLACES))
    def check(value, place):
        assert_same(box.back(place(value)), place(value))

    check()


def test_a_list_of_many_megabytes_comes_back_and_leaves_no_scratch_file(box):
    rows = [{"id": i, "name": f"user\n{i}", "score": i / 7} for i in range(60_000)]
    artifact = box.put(rows)
    assert box.load(artifact) == rows
    assert (digest(box.read(artifact)), len(box.read(artifact))) == (artifact.digest, artifact.size)
    box.stage(rows).discard()
    assert os.listdir(box.scratch) == []


def long_rows(tags=list):
    return [{"text": "x" * 400, "tags": tags()} for _ in range(3000)]


@pytest.fixture
def as_in_a_worker(monkeypatch):
    """Other tests leave threads and garbage in this process, and either stops a value from being handed over."""
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    gc.collect()


def stored_and_let_go(box, make):
    staged = box.stage(make())
    staged.keep("a.json")
    return Artifact("a.json", staged.format, staged.digest, staged.size)


@pytest.mark.usefixtures("as_in_a_worker")
def test_a_value_that_was_just_stored_is_handed_over_once_and_only_if_its_file_is_intact(box):
    artifact = stored_and_let_go(box, long_rows)
    assert box.held
    box.load(artifact)[0]["tags"].append(1)
    assert box.load(artifact) == long_rows()
    stored_and_let_go(box, long_rows)
    (box.folder / artifact.path).write_text("[]")
    with pytest.raises(Lost, match="damaged"):
        box.load(artifact)


@pytest.mark.usefixtures("as_in_a_worker")
def test_a_value_that_shares_a_part_is_loaded_anew(box):
    def with_twins():
        rows = long_rows()
        rows[-1]["tags"] = rows[0]["tags"]
        return rows

    whole, part, owner = long_rows(), [], types.SimpleNamespace()
    for make in (with_twins, lambda: whole, lambda: [*long_rows(), {"a": [part]}], lambda: [vars(owner), long_rows()]):
        stored_and_let_go(box, make)
        assert not box.held


@pytest.mark.usefixtures("as_in_a_worker")
def test_a_value_that_a_finalizer_changes_is_loaded_as_it_was_stored(box):
    class Flusher:
        def __del__(self):
            self.rows.append("late")

    flusher = Flusher()
    flusher.rows, flusher.cycle = long_rows(), flusher
    staged = box.stage(flusher.rows)
    del flusher
    gc.collect()
    staged.keep("a.json")
    assert box.load(Artifact("a.json", staged.format, staged.digest, staged.size)) == long_rows()


def test_the_attributes_of_a_live_object_are_checked_too(box):
    owner = type("Owner", (), {})()
    owner.pair = (1, 2)
    assert box.back([vars(owner), *long_rows()])[0] == {"pair": (1, 2)}


def test_cycles_and_deep_nesting_come_back(box):
    ring = [1]
    ring.append(ring)
    back = box.back(ring)
    assert back[1] is back
    wide = long_rows()
    wide += [wide, wide]
    assert box.put(wide).format == "pickle"
    assert box.back(nested(300)) == nested(300)
    assert box.back(["x" * 70_000, nested(300)])[1] == nested(300)


@pytest.mark.parametrize("place", [lambda data: data, lambda data: [data], lambda data: {"blob": data}])
def test_large_bytes_are_stored_without_a_copy(box, place):
    value = place(bytes(20_000_000))
    tracemalloc.start()
    try:
        artifact = box.put(value)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    assert box.load(artifact) == value


def test_a_large_array_comes_back_writable(box):
    array = np.asfortranarray(np.arange(600_000.0).reshape(3, -1))
    back = box.back(array)
    assert_same(back, array)
    assert back.flags.writeable


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: (n for n in [1]), "generator.*list"),
        (lambda: {"rows": (n for n in [1])}, "generator.*list"),
        (threading.Lock, "lock"),
        (lambda: [b"x" * 2_000_000, lambda: 1], "list.*lambda"),
        (lambda: nested(100_000), "too deeply"),
    ],
)
def test_what_cannot_be_stored_is_named(box, tmp_path, make, words):
    with pytest.raises(Unstorable, match=words):
        box.stage(make())
    assert list(tmp_path.rglob("*.tmp")) == []


def test_forced_json_converts_but_loses_nothing(box):
    value = {1: (2, 10**30), "inf": float("inf"), "n": np.int64(3), "pad": "x" * 70_000}
    assert_same(box.back(value, "", "json"), {"1": [2, 10**30], "inf": float("inf"), "n": 3, "pad": "x" * 70_000})
    for lossy in ({1: "a", "1": "b"}, object()):
        with pytest.raises(Unstorable, match="as json"):
            box.stage(lossy, "json")


def test_a_full_disk_is_an_os_error_and_leaves_no_file(tmp_path):
    script = """
import pathlib, resource, sys, numpy, polars, pyarrow, storing
box = storing.Box(pathlib.Path(sys.argv[1]))
numbers = {"a": numpy.random.default_rng(0).random(500_000)}
resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))
for value in (numbers, numbers["a"].tolist(), pyarrow.table(numbers), polars.LazyFrame(numbers)):
    try:
        box.stage(value)
    except OSError as error:
        print(error.strerror)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
try:
    box.put("x" * 200)
except OSError as error:
    print(error.strerror)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=os.path.dirname(__file__), capture_output=True)
    assert (done.stdout.decode(), done.stderr) == ("File too large\n" * 5, b"")
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


@pytest.mark.parametrize("size", [10, 2_000_000])
@pytest.mark.parametrize("harm", [lambda data: data[:-1], lambda data: data + b" ", lambda data: data.swapcase()])
def test_a_damaged_artifact_is_lost(box, size, harm):
    artifact = box.put("x" * size)
    (box.folder / artifact.path).write_bytes(harm(box.read(artifact)))
    with pytest.raises(Lost, match="damaged") as caught:
        box.load(artifact)
    assert caught.value.kind is LossKind.DAMAGED


def test_loading_many_names_every_lost_one(box):
    values = [*({"n": [n, "],"]} for n in range(110)), (1, 2), "x" * 70_000, "x" * 2_000_000]
    artifacts = list(map(box.put, values))
    assert_same(box.load_many(iter(artifacts)), values)
    for index in (1, 4):
        (box.folder / artifacts[index].path).unlink()
    (box.folder / artifacts[60].path).write_text('{"n":[61,"],"]}')
    with pytest.raises(Lost, match="missing") as caught:
        box.load_many(artifacts)
    assert (caught.value.indexes, caught.value.kind) == ([1, 4, 60], LossKind.MISSING)


def test_a_pickle_of_a_class_that_moved_is_lost(box, monkeypatch):
    artifact = box.put(Text("a"))
    monkeypatch.delattr(sys.modules[__name__], "Text")
    with pytest.raises(Lost, match="Text") as caught:
        box.load(artifact)
    assert caught.value.kind is LossKind.UNLOADABLE


def test_a_result_whose_serializer_is_gone_is_lost(tmp_path):
    artifact = Box(tmp_path).put([1])
    without = Box(tmp_path, disabled=["json"])
    with pytest.raises(Lost, match="'json', which is gone"):
        without.load(artifact)
    assert without.put([1]).format == "pickle"


def test_a_bad_setting_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="zstd"):
        Box(tmp_path, options={"parquet": {"compression": "best"}}).stage(1, "parquet")


class Shouting:
    extension = "txt"

    def __init__(self, options):
        pass

    def dump(self, value, file, *, forced):
        with file:
            file.write(value.upper().encode())

    def load(self, stored, reader):
        return stored.read().decode()


def test_a_plugin_gets_subclasses_of_what_it_claims_under_any_public_name(box, monkeypatch):
    monkeypatch.setitem(sys.modules, "words", types.SimpleNamespace(Word=Text))
    entry = Entry("serializer", Provider("shouting", f"{__name__}:Shouting", ("words.Word",)), "p", "d")
    box.registry = Registry([*box.registry.entries, entry], {})
    assert box.back(type("Sub", (Text,), {})("a")) == "A"
    assert box.back("a") == "a"


def test_small_json_needs_no_heavy_import(box):
    script = f"""
import sys
from barca_core.host.plugins import Host
from barca_core.model.results import Artifact
from barca_core.sinks import state
from barca_core.values import artifact_io, jsonable
io = artifact_io.ArtifactIO(Host((), {{}}).registry, None, {str(box.folder)!r}, "")
value = io.load({box.put({"a": [1]})!r})
io.stage((value,))
io.libraries.end_step()
heavy = {{"orjson", "pyarrow", "pandas", "numpy", "fsspec", "barca_pandas.tables", "barca_core.plugin.parquet"}}
print(jsonable.to_json(value, io.libraries).decode(), *heavy & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == '{"a":[1]}\n'
