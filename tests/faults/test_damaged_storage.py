import os
import random
import resource
import sqlite3
import subprocess
from contextlib import closing

import pytest
from mishaps import artifacts, debris, query

CHAIN = """
@asset
def raw(): return list(range(int(os.environ.get("SIZE", 10))))
@asset(inputs={"x": raw})
def count(x): return len(x)
"""


@pytest.fixture
def small_disk(project):
    """Makes `.barca/` a file system of 1 MB, and gives a function that changes its options."""
    home = project.root / ".barca"
    home.mkdir()
    project.env["BARCA_CACHE_MAX_SIZE"] = "off"
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", home], capture_output=True).returncode:
        pytest.skip("this user can't mount a tmpfs")
    yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", home], check=True)
    subprocess.run(["umount", "--lazy", home], check=True)


def fill(project):
    with pytest.raises(OSError, match="No space"), open(project.root / ".barca/filler", "wb", buffering=0) as file:
        while True:
            file.write(b"x" * 4096)


@pytest.mark.parametrize("size", ["10", "300000"])
def test_a_missing_truncated_or_altered_artifact_is_computed_again(project, size):
    project.pipeline(CHAIN)
    project.env["SIZE"] = size
    project.get("count")
    [path] = artifacts(project, "raw")
    whole = path.read_bytes()
    for damaged, command in ((None, "raw"), (whole[:-3], "count --refresh count"), (whole.replace(b"1", b"2"), "raw")):
        path.unlink() if damaged is None else path.write_bytes(damaged)
        done = project.barca("get", *command.split())
        assert [warning["kind"] for warning in done.json["warnings"]] == ["artifact_lost"]
        assert path.read_bytes() == whole
    assert project.get("count").ran == []


@pytest.mark.parametrize("size", ["150000", "400000"])
def test_a_result_that_fills_the_disk_exits_3_and_leaves_no_debris(project, small_disk, size):
    project.pipeline(CHAIN)
    assert project.get("count").value == 10
    error = project.error("get", "count", code=3, env={"SIZE": size})
    assert ".barca" in error and "No space left" in error
    assert not debris(project)
    assert project.get("count").ran == []
    small_disk("size=20m")
    assert project.get("count", env={"SIZE": size}).value == int(size)


def test_gc_makes_room_on_a_disk_without_a_free_byte(project, small_disk):
    project.pipeline(CHAIN)
    project.get("count", env={"SIZE": "70000"})
    project.get("count")
    fill(project)
    assert ".barca" in project.error("get", "count", code=3, env={"SIZE": "11"})
    assert project.barca("gc", "--max-size", "1kB").json["evicted_files"] == 1
    assert project.get("count", env={"SIZE": "11"}).value == 11


def test_a_first_run_on_a_full_disk_leaves_no_ledger_half_made(project, small_disk):
    project.pipeline(CHAIN)
    fill(project)
    assert ".barca" in project.error("get", code=3)
    assert not debris(project)
    small_disk("size=2m")
    assert project.get().value == 10
    assert project.read(".barca/.gitignore") == "*\n"


def test_prints_that_fill_the_disk_exit_3_and_keep_what_was_recorded(project, small_disk):
    project.pipeline(CHAIN + "@task(inputs={'x': count})\ndef loud(x): print('x' * 2_000_000)")
    project.get("count")
    assert "metadata.db" in project.error("run", "loud", code=3)
    assert project.get("count").ran == []


def test_a_step_that_fills_the_disk_for_a_while_costs_no_finished_step(project, small_disk):
    greedy = """
@task(inputs={"x": count})
def greedy(x):
    try:
        os.system("cat /dev/zero > .barca/filler")
        print("x" * 100_000)
        time.sleep(60)
    finally:
        os.remove(".barca/filler")
"""
    project.pipeline(CHAIN + greedy)
    assert ".barca" in project.error("run", "greedy", code=3)
    assert project.get("count").ran == []


def test_a_limit_on_file_size_exits_3(project):
    project.pipeline(CHAIN)
    project.env["SIZE"] = "400000"
    command = project.start("get", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)))
    done = project.finish(command)
    assert done.code == 3 and ".barca" in done.envelope["error"]
    assert not debris(project)


def test_a_read_only_folder_exits_3_with_its_path(project, small_disk):
    project.pipeline(CHAIN)
    for _ in ("empty", "in use"):
        small_disk("ro")
        error = project.error("get", code=3)
        assert ".barca" in error and "Read-only" in error
        small_disk("rw")
        assert project.get().value == 10


def write_foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE runs (run_id TEXT)")


def overwrite(path, start, data):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(data)


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: overwrite(path, 8192, b"\xa5" * (path.stat().st_size - 8192)), "damaged"),
        (lambda path: overwrite(path, 60, (99).to_bytes(4)), "newer"),
        (write_foreign, "another program"),
    ],
    ids=["empty", "cut", "scrambled", "newer", "foreign"],
)
def test_a_ledger_that_cannot_be_trusted_is_left_as_it_is(project, harm, said):
    project.pipeline(CHAIN)
    project.get()
    path = project.root / ".barca/metadata.db"
    harm(path)
    before = path.read_bytes(), artifacts(project)
    for command in ("get", "status", "gc --max-size 0"):
        error = project.error(*command.split(), code=3)
        assert "metadata.db" in error and said in error
    assert (path.read_bytes(), artifacts(project)) == before


def test_a_garbled_record_is_reported_and_never_misread(project):
    project.pipeline(CHAIN)
    project.get()
    [(packed,)] = query(project, "SELECT packed FROM heads WHERE node = 'p.py:count'")
    generator = random.Random(4)
    for garbled in (packed[:40], generator.randbytes(len(packed)), b"\x01", packed[:-60] + b"\xc1" * 60):
        query(project, f"UPDATE heads SET packed = x'{garbled.hex()}' WHERE node = 'p.py:count'")
        assert "metadata.db is damaged" in project.error("get", code=3)


def test_damage_to_a_large_artifact_is_found_though_its_digest_is_remembered(project):
    project.pipeline("""
        @asset()
        def blob():
            return bytes(17_000_000)

        @asset(inputs={"data": blob})
        def zeros(data):
            return data.count(0)
    """)
    project.get()
    [path] = project.root.glob(".barca/artifacts/*blob/*")
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(1000)
        file.write(b"x")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.replace("p.py", "data.count(0)", "data.count(0) + 1")
    done = project.get()
    assert (done.value, done.ran) == (17_000_001, ["blob", "zeros"])
