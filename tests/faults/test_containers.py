"""barca as a container's first process, under a CPU quota, and killed while a worker starts."""

import os
import pty
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from mishaps import assert_all_ended, calls, pipeline, wait_for_call

from barca_core.worker.cpu_quota import within_quota
from barca_core.worker.process import LocalWorker

BARCA = str(Path(sys.executable).with_name("barca"))
CONTAINER = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


@pytest.fixture
def contained(project):
    """Starts a command line as PID 1."""
    if not shutil.which("unshare") or subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a PID namespace")

    def start(*command, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen([*CONTAINER, *command], cwd=project.root, env=project.env, text=True, **options)
        project.started.append(process)
        return process

    return start


def test_the_first_process_reaps_orphans_and_keeps_exit_statuses(project, contained):
    project.pipeline("""
        import subprocess
        @task(timeout_seconds=20)
        def orphans():
            pid = int(subprocess.run("sleep 0.1 & echo $!", shell=True, capture_output=True).stdout)
            while os.path.exists(f"/proc/{pid}"):
                time.sleep(0.02)
            os._exit(7)
    """)
    done = project.finish(contained(BARCA, "run", "orphans"))
    assert done.code == 1 and "status 7" in done.envelope["error"]


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP", "Ctrl-C"])
def test_the_first_process_passes_a_signal_on_once(project, contained, stop):
    pipeline(project, "@task\ndef load():\n    try: hold('go')\n    finally: time.sleep(0.5); note('cleaned')")
    window, terminal = pty.openpty()
    process = contained("setsid", "--ctty", BARCA, "run", "load", stdin=terminal)
    wait_for_call(project, "holding go")
    if stop == "Ctrl-C":
        os.write(window, b"\x03")
    else:
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), getattr(signal, stop))
    assert (project.finish(process).code, calls(project)[-1]) == (130, "cleaned")
    os.close(window)
    os.close(terminal)


V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"


@pytest.mark.parametrize(
    ("mounted", "root", "member", "files", "cores"),
    [
        (V2, "/", "0::/", {"cpu.max": "200000 100000"}, 2),
        (V2, "/", "0::/", {"cpu.max": "max 100000"}, 8),
        (V2, "/", "0::/", {"cpu.max": "10000 100000"}, 1),
        (V2, "/", "0::/", {"cpu.max": "6400000 100000"}, 8),
        (V2, "/", "0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "500000 100000"}, 3),
        (V2, "/", "0::/a/b", {"a/b/cpu.max": "400000 100000", "a/c/cpu.max": "100000 100000"}, 4),
        (V2, "/", "0::/", {"cpu.max": ""}, 8),
        (V1, "/docker/x", "3:cpuset:/\n2:cpu,cpuacct:/docker/x", {"cpu.cfs_quota_us": "150000"}, 2),
        (V1, "/", "2:cpu,cpuacct:/", {"cpu.cfs_quota_us": "-1"}, 8),
        ("cgroup cgroup rw,memory", "/", "2:cpu:/", {"cpu.cfs_quota_us": "100000"}, 8),
    ],
)
def test_the_tightest_quota_counts(project, mounted, root, member, files, cores):
    point = str(project.root / "sys").replace(" ", r"\040")
    project.write(
        "proc/mountinfo", f"1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:2 {root} {point} rw shared:4 - {mounted}\n"
    )
    project.write("proc/cgroup", f"{member}\n")
    for name, text in {"cpu.cfs_period_us": "100000", **files}.items():
        project.write(f"sys/{name}", f"{text}\n")
    assert within_quota(8, str(project.root / "proc")) == cores


def test_a_system_without_cgroups_has_no_quota(tmp_path):
    assert within_quota(8, str(tmp_path)) == 8


def test_a_worker_whose_command_was_killed_as_it_started_runs_no_step(project):
    project.write(
        "site/sitecustomize.py",
        f"""
        import os, time
        if (parent := os.getppid()) != {os.getpid()}:
            with open("calls.log", "a") as log:
                print("pid", os.getpid(), file=log)
            time.sleep(0.5)
            os.kill(parent, 9)
            while os.getppid() == parent:
                time.sleep(0.01)
        """,
    )
    project.env["PYTHONPATH"] = str(project.root / "site")
    pipeline(project, "note('imported')\ntime.sleep(60)\n@asset\ndef one(): return 1")
    assert project.start("get", "one", "-j", "1", "--executor", "subprocess").wait(60) == -9
    assert_all_ended(project)
    assert "imported" not in calls(project)


def test_a_worker_can_be_killed_before_it_has_started(project):
    with closing(LocalWorker(SimpleNamespace(environ=project.env))) as worker:
        worker.kill()
        assert project.wait_until(worker.poll, 20) == -signal.SIGKILL
