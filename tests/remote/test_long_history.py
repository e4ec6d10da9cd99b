"""Commands merge old packs as they go, which must lose nothing."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

READER = """
    @asset
    def label():
        return Path("label").read_text() * 3000
"""
EDITED = """
    @asset(env=["LABEL"])
    def label():
        return os.environ["LABEL"]
"""
# Runs `label` with each value, and prints how many packs each run read.
SCRIPT = """
import os, pathlib, sys
import barca
from barca_core.remote import compactor
from barca_local.store import LocalStore

reads, read = [], LocalStore.read
LocalStore.read = lambda self, name: reads.append(name) or read(self, name)
exec(sys.argv[1])
for value in sys.argv[2:]:
    reads.clear()
    pathlib.Path("label").write_text(value)
    os.environ["LABEL"] = value
    barca.get("label")
    print(sum("/records/" in name for name in reads))
"""


def run_each(project, values, prepare=""):
    command = [sys.executable, "-c", SCRIPT, prepare, *map(str, values)]
    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return list(map(int, done.stdout.split()))


def packs(bucket):
    return [path for path in (bucket / "default/records").rglob("*") if path.is_file()]


def served(project, values):
    """Those that it would take from the remote."""

    def is_cached(value):
        project.write("label", str(value))
        done = project.barca("get", "label", "--dry-run", "--json", env={"LABEL": str(value)})
        assert done.json["warnings"] == []
        return done.json["summary"]["cached"]

    return list(filter(is_cached, values))


@pytest.mark.parametrize("full_bytes", [2_000_000, 1500])
def test_a_miss_reads_few_packs_and_every_result_is_still_served(clone, bucket, full_bytes):
    reads = run_each(clone(READER, BARCA_REMOTE_SIGNING_KEY="k"), range(12), f"compactor._FULL_BYTES = {full_bytes}")
    assert 0 < max(reads) <= (4 if full_bytes > 1500 else 6)
    assert any("ffffffff" in path.name for path in packs(bucket)) == (full_bytes == 1500)
    assert served(clone(READER, BARCA_REMOTE_SIGNING_KEY="k"), range(13)) == list(range(12))


def test_a_long_listing_is_shortened(clone, bucket):
    run_each(clone(EDITED), range(12), "compactor._MOST_LISTED = 8")
    assert len(packs(bucket)) == 4
    assert served(clone(EDITED), range(13)) == list(range(12))


def test_gc_goes_by_when_each_merged_record_was_uploaded(clone, bucket):
    project = clone(READER)
    run_each(project, range(2))
    moment = datetime.now(UTC).isoformat()
    run_each(project, range(2, 7))
    removed = project.barca("remote", "gc", "--older-than", moment).json["removed"]
    assert (removed["results"], removed["artifacts"]) == (2, 2)
    assert served(clone(READER), range(7)) == [2, 3, 4, 5, 6]


def test_a_machine_merges_nothing_that_it_cannot_delete_or_did_not_sign(clone, bucket):
    refuse = (
        "def refuse(self, name):\n  if 'label' not in name: raise PermissionError(name)\nLocalStore.delete = refuse"
    )
    run_each(clone(READER, BARCA_REMOTE_SIGNING_KEY="k"), range(5), refuse)
    assert len(signed := set(packs(bucket))) == 5
    run_each(clone(READER), range(5, 7))
    assert signed < set(packs(bucket))


def test_a_look_up_finds_a_pack_that_was_merged_after_its_listing(clone, bucket):
    run_each(clone(READER), range(2))
    before = len(packs(bucket))
    move_once = f"""
names, moved = LocalStore.names, []
def list_and_move(self, folder):
    found = list(names(self, folder))
    if "/records/" in folder and not moved:
        for path in list(pathlib.Path({str(bucket)!r}, folder).iterdir()):
            start, _, tags = path.name.split("-")
            moved.append(path.rename(path.with_name(f"{{start}}-00000000-{{tags}}")))
    return found
LocalStore.names = list_and_move
"""
    assert run_each(clone(READER), [0], move_once) == [4]
    assert len(packs(bucket)) == before


def test_a_miss_needs_no_more_memory_after_more_edits_and_an_old_result_is_still_served(project):
    project.pipeline("@asset\ndef total():\n    return sum(int(path.read_text()) for path in Path('data').iterdir())")
    for number in range(300):
        project.write(f"data/{number}", "0")
    script = """
import barca, pathlib, tracemalloc
for value in range(12):
    pathlib.Path("data/0").write_text(str(value))
    if value in (3, 11):
        tracemalloc.start()
    barca.get("total")
    if value in (3, 11):
        print(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
"""
    said = subprocess.check_output([sys.executable, "-c", script], cwd=project.root, env=project.env)
    early, late = map(int, said.split())
    assert late < early + 200_000
    project.write("data/0", "1")
    done = project.get("total")
    assert (done.value, done.steps) == (1, 0)
