"""Projects that are read-only, shared by a group, or on a file system without locks."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
from mishaps import pipeline, wait_for_call

from barca_core.metadata.database import Database
from barca_core.project import mounts
from barca_core.project.project import find_project
from barca_core.service.file_system import check_file_system

BARCA = str(Path(sys.executable).with_name("barca"))
# Root may write anywhere, unless it gives that right up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.getuid() == 0 else []
TWO = """
@asset
def one(): return Path("in.txt").read_text()
@asset
def slow(): print("begun", flush=True); hold("../go")
"""


@contextmanager
def read_only(project, path="."):
    """Gives a function that runs a command there. No file may be left behind."""
    if AS_A_USER and (not shutil.which("setpriv") or subprocess.run([*AS_A_USER, "true"]).returncode):
        pytest.skip("root needs setpriv to be refused a write")

    def look(*arguments, code=0):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        done = project.finish(
            subprocess.Popen([*AS_A_USER, BARCA, *arguments], cwd=project.root, env=project.env, **pipes)
        )
        assert done.code == code, done.stderr
        return done

    before = set(project.root.rglob("*"))
    subprocess.run(["chmod", "-R", "a-w", project.root / path], check=True)
    try:
        yield look
    finally:
        subprocess.run(["chmod", "-R", "u+w", project.root / path], check=True)
    assert set(project.root.rglob("*")) == before


@pytest.fixture
def used(project):
    pipeline(project, TWO)
    project.write("in.txt", "1")
    project.get("one")
    return project


@pytest.mark.parametrize("path", [".", ".barca/metadata.db"])
def test_a_read_only_project_can_be_looked_at_and_not_changed(used, path):
    used.replace("p.py", "begun", "started")
    used.write("in.txt", "1")
    with read_only(used, path) as look:
        assert look("status").json["summary"]["cached"] == look("get", "--dry-run").json["summary"]["cached"] == 1
        assert len(look("history").json["runs"]) == 1
        assert look("why", "one").json["chain"][0]["state"] == "cached"
        for writer in (["get", "slow"], ["gc", "--max-size", "0"]):
            assert "Permission denied" in look(*writer, code=3).envelope["error"]
    assert used.get("one").steps == 0


def test_a_read_only_project_that_has_never_run_is_empty(project):
    pipeline(project, TWO)
    with read_only(project) as look:
        assert (look("history").json["runs"], look("get", "--dry-run").json["summary"]["will_run"]) == ([], 2)


def test_a_reader_sees_a_run_that_is_going_and_then_that_it_was_killed(used):
    process = used.start("get", "slow")
    wait_for_call(used, "holding ../go")
    used.wait_until(lambda: used.barca("logs").json)
    with read_only(used) as look:
        assert look("history").json["runs"][0]["status"] == "running"
        process.kill()
        process.wait()
        assert look("history").json["runs"][0]["status"] == "interrupted"
    (used.root / ".barca/metadata.db-shm").unlink()
    with read_only(used) as look:
        assert [run["status"] for run in look("history").json["runs"]] == ["interrupted", "success"]
        assert look("logs").json[0]["line"] == "begun"


def test_a_read_only_server_needs_no_right_to_write(used):
    def serving(*command):
        used.started.append(
            subprocess.Popen([*command, "--port", "0"], cwd=used.root, env=used.env, stderr=subprocess.PIPE, text=True)
        )
        return used.started[-1], used.started[-1].stderr.readline().split()[-1]

    server, url = serving(BARCA, "serve")
    run_id = used.get("one", "--server", url).json["run_id"]
    server.terminate()
    used.finish(server)
    with read_only(used) as look:
        server, url = serving(*AS_A_USER, BARCA, "serve", "--read-only")
        assert look("history", "--server", url).json["runs"][0]["run_id"] == run_id
        assert httpx.get(f"{url}/runs/{run_id}", trust_env=False).json()["outcome"]["final_output"] == "1"


def test_a_reader_without_locks_follows_a_writer_that_comes_later(used, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    with closing(Database(find_project(str(used.root)), False, lambda: None)) as reader:
        for runs in (1, 2, 3):
            assert reader.read("SELECT count(*) FROM runs") == [(runs,)]
            used.get("one")


def test_every_file_follows_the_umask(project):
    project.pipeline("@asset\ndef one(): return 1")
    assert project.finish(project.start("get", umask=0o007)).code == 0
    server = project.start("serve", "--port", "0", umask=0o007)
    assert "serving" in server.stderr.readline()
    modes = {path.name: path.stat().st_mode & 0o667 for path in (project.root / ".barca").rglob("*")}
    assert {"metadata.db", "server.db", "server.db-wal", "locks"} <= modes.keys()
    assert {name: oct(mode) for name, mode in modes.items() if mode != 0o660} == {}


NO_LOCKS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
int fcntl64(int file, int command, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, command);
    if (command == F_SETLK || command == F_SETLKW || command == F_GETLK) return errno = ENOSYS, -1;
    return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl64"))(file, command, __builtin_va_arg(rest, void *));
}
// The name that a Python built for an older C library calls.
int fcntl(int file, int command, ...) __attribute__((alias("fcntl64")));
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs gcc and LD_PRELOAD")
def test_a_file_system_without_locks_is_named_at_once(project, tmp_path):
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-o", tmp_path / "l.so", "-xc", "-"], input=NO_LOCKS.encode(), check=True
    )
    env, mount = {"LD_PRELOAD": str(tmp_path / "l.so")}, mounts.mount_of(str(project.root))
    said = f"a file system without working locks ({mount.type} at {mount.point})"
    project.pipeline("@asset\ndef one(): return 1")
    assert said in project.error("get", env=env, code=3)
    assert project.get().value == 1
    for command in ("get", "status", "serve --port 0"):
        assert said in project.error(*command.split(), env=env, code=3)
    checks = {check["name"]: check for check in project.barca("doctor", env=env, code=3).json["checks"]}
    assert said in checks["storage"]["detail"]
    with closing(sqlite3.connect(project.root / ".barca/metadata.db")) as connection:
        assert connection.execute("SELECT count(*) FROM runs").fetchall() == [(1,)]


@pytest.mark.parametrize(("kind", "unsafe"), [("ext4", False), ("nfs4", True), ("fuse.sshfs", True)])
def test_doctor_names_a_file_system_that_machines_may_share(tmp_path, monkeypatch, kind, unsafe):
    places = {"/": "nfs", str(tmp_path): kind, f"{tmp_path}/other": "cifs"}
    monkeypatch.setattr(mounts, "mounts", lambda: [mounts.Mount("/", *place, []) for place in places.items()])
    detail, remedy = check_file_system(str(tmp_path))
    assert detail.startswith(f"{kind} at {tmp_path} ") and bool(remedy) == unsafe
