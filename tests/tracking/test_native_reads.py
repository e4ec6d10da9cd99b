"""What compiled code and other programs do, as the kernel reports it, and what is seen where it can't."""

import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows every open")

NO_KERNEL = {"BARCA_KERNEL_TRACKING": "0"}
# Reads through the C library, so that Python raises no audit event.
NATIVE = """
    import ctypes, functools, subprocess
    def native(path):
        libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(100)
        descriptor = libc.open(path.encode(), 0)
        libc.read(descriptor, buffer, 99)
        libc.close(descriptor)
        return buffer.value.decode()
    def sh(command):
        return subprocess.run(command, shell=True, text=True, capture_output=True).stdout
"""


def pipeline(project, text, **files):
    project.pipeline(NATIVE.replace("\n    ", "\n") + text.replace("\n        ", "\n"))
    for name, content in files.items():
        project.write(name, content)


def steps(project, bodies, **files):
    pipeline(project, "".join(f"@asset()\ndef {name}():\n return {body}\n" for name, body in bodies.items()), **files)


def settle(project, **options):
    ran = set(project.get(**options).ran)
    assert project.get(**options).ran == []
    return ran


def warnings(done):
    return {each["kind"]: each["message"] for each in done.json["warnings"]}


def test_each_kind_of_call_counts_for_the_step_that_made_it(project):
    bodies = {
        "opened": "native('a')",
        "missing": "native('later')",
        "piped": "sh('cd data && cat < b')",
        "listed": "sh('echo data/*')",
        "tested": "sh('test -x c && echo yes')",
        "executed": "sh('./tool')",
    }
    steps(project, bodies, a="1", c="", tool="#!/bin/sh\necho 1", **{"data/b": "1"})
    (project.root / "tool").chmod(0o755)
    assert settle(project) == set(bodies)
    for name in ("a", "c", "tool", "data/b"):
        os.utime(project.root / name)
    project.write("unrelated", "")
    assert project.get().ran == []
    for name, step in {"a": "opened", "later": "missing", "data/b": "piped", "data/new": "listed"}.items():
        project.write(name, "2")
        assert project.get().ran == [step]
    project.replace("tool", "1", "2")
    (project.root / "c").chmod(0o755)
    assert settle(project) == {"tested", "executed"}


def test_a_childs_files_are_results_but_not_its_logs_or_temporary_files(project):
    steps(project, {"out": "sh('echo 1 > draft; cat draft >> log; mv draft made') + open('made').read()"})
    assert settle(project) == {"out"}
    project.write("log", "")
    assert project.get().ran == []
    (project.root / "made").unlink()
    assert settle(project) == {"out"}


def test_a_file_that_changes_after_a_child_has_read_it_is_not_cached(project):
    steps(project, {"out": "sh('cat a; echo > read; while [ ! -p go ]; do sleep .02; done')"}, a="1")
    command = project.start("get", "out")
    project.wait_until((project.root / "read").exists)
    project.write("a", "22")
    os.mkfifo(project.root / "go")
    project.finish(command)
    assert project.get("out").value == "22"


def test_reads_at_import_and_in_memos_count_for_just_the_steps_that_reach_them(project):
    text = """
        FIRST = native("first")
        SECOND = native("second")
        @functools.cache
        def early():
            return native("early")
        WARM = early()
        @functools.cache
        def cached():
            return native("cached")
        _lazy = None
        def lazy():
            global _lazy
            if _lazy is None:
                _lazy = native("lazy")
            return _lazy
        @asset()
        def first():
            return FIRST
        @asset()
        def second():
            return SECOND
        @asset()
        def warmed():
            return early()
        @asset(partitions={"k": partitions(["x", "y", "z"])})
        def keyed(k):
            return native(k) + cached() + lazy() + native(k * 2)
    """
    names = ("first", "second", "early", "cached", "lazy", "x", "y", "z", "xx", "yy", "zz")
    pipeline(project, text, **dict.fromkeys(names, "1"))
    project.get("-j", "1")
    expected = {"second": ["second"], "early": ["warmed"], "x": ["keyed"], "yy": ["keyed"]}
    for name, ran in expected.items():
        project.write(name, "2")
        done = project.get("-j", "1")
        assert (done.ran, done.json["steps_executed"]) == (ran, 1)
    for name in ("cached", "lazy"):
        project.write(name, "2")
        assert project.get("-j", "1").json["steps_executed"] == 3


def test_only_tracked_steps_that_need_a_filter_have_one(project):
    text = """
        DATA = native("a")
        def filters():
            return int(open("/proc/self/status").read().partition("Seccomp_filters:")[2].split()[0])
        @sensor()
        def before():
            return filters()
        @asset(inputs={"before": before})
        def watched(before):
            return [before, filters(), DATA]
        @asset(inputs={"seen": watched}, track_reads=False)
        def unwatched(seen):
            return [*seen, filters()]
        @task(inputs={"seen": unwatched})
        def last(seen):
            return [*seen, filters()]
    """
    pipeline(project, text, a="1")
    outside, *rest = project.barca("run", "last", "-j", "1", "--json").value
    assert rest == [outside + 1, "1", outside, outside]
    project.write("a", "2")
    assert project.barca("run", "last", "-j", "1", "--json").value[2] == "2"
    project.pipeline("@asset()\ndef plain():\n return open('/proc/self/status').read()")
    assert f"Seccomp_filters:\t{outside}" in project.get("plain").value


def test_a_daemon_can_open_files_after_the_command_has_ended(project):
    script = "for i in $(seq 600); do [ -e go ] && break; sleep .05; done; cat a > copy"
    steps(project, {"out": "sh('setsid sh daemon.sh > /dev/null 2>&1 & sleep .2')"}, a="1", **{"daemon.sh": script})
    project.get("out")
    project.write("go", "")
    project.wait_until(lambda: (project.root / "copy").exists() and project.read("copy") == "1", 20)


def test_signals_do_not_break_the_calls_of_a_watched_step(project):
    text = """
        import signal
        @asset()
        def out():
            native("a")
            assert os.stat in os.supports_follow_symlinks and os.scandir in os.supports_fd
            signal.signal(signal.SIGALRM, lambda *_: None)
            signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
            for _ in range(100):
                os.mkdir("d")
                os.rename("d", "e")
                assert os.path.isdir("e") and os.access("a", os.R_OK) and os.listdir("e") == list(os.scandir("e"))
                os.rmdir("e")
            signal.setitimer(signal.ITIMER_REAL, 0)
    """
    pipeline(project, text, a="")
    assert settle(project) == {"out"}


def test_barca_runs_inside_a_step_and_both_see_its_reads(project, new_project):
    inner = new_project("inner")
    steps(inner, {"inner": "sh('cat a')"}, a="1")
    command = f"cd {str(inner.root)!r} && {sys.executable} -m barca get inner -o value --json"
    steps(project, {"out": f"__import__('json').loads(sh({command!r}))"})
    reply = project.get("out").value
    assert (reply["final_output"], [each["kind"] for each in reply["warnings"]]) == ("1", ["unwatched"])
    inner.write("a", "2")
    assert project.get("out").value["final_output"] == "2"


def test_a_failure_after_a_setuid_program_names_the_remedy(project):
    steps(project, {"out": "subprocess.check_call('./elevate')"})
    shutil.copy(shutil.which("false"), project.root / "elevate")
    (project.root / "elevate").chmod(0o4755)
    assert "track_reads=False" in project.error("get", "out", code=1)


def test_what_programs_read_for_themselves_is_left_out(project):
    steps(project, {"out": f"sh('ls -l a | sort > /dev/null; {sys.executable} -c \"import json, barca\"')"}, a="")
    project.get("out")
    covered = project.barca("why", "out", "--json").json["covers"]["files"]
    assert {each["path"] for each in covered} <= {"a", "*.py", "json", "barca"}


def test_git_counts_when_the_project_runs_it(project):
    def git(*words):
        settings = "-c", "user.name=a", "-c", "user.email=a@example.com"
        subprocess.run(["git", *settings, *words], cwd=project.root, check=True, capture_output=True)

    steps(project, {"head": "sh('git rev-parse HEAD')", "other": "sh('cat a')"}, a="")
    git("init")
    git("commit", "--allow-empty", "-m", "one")
    assert settle(project) == {"head", "other"}
    git("commit", "--allow-empty", "-m", "two")
    assert settle(project) == {"head"}


def test_ignored_files_are_neither_reads_nor_results(project):
    steps(project, {"out": "sh('cat notes/a.txt scratch/b a; echo > scratch/c')"}, a="1")
    project.write("barca.toml", '[cache]\nignore_files = ["notes/*.txt", "scratch"]')
    for text in ("1", "2"):
        for name in ("notes/a.txt", "scratch/b", "scratch/c"):
            project.write(name, text)
        assert project.get().ran == (["out"] if text == "1" else [])
    project.write("a", "2")
    assert project.get().ran == ["out"]


@pytest.mark.parametrize("env", [{}, NO_KERNEL], ids=["kernel", "fallback"])
def test_the_files_and_variables_that_a_command_names_count(project, env):
    steps(project, {"out": "sh('sort --output=sorted a; echo $REGION')"}, a="1")
    assert ("unwatched" in warnings(project.get(env=env))) == bool(env)
    assert project.get(env=env).ran == []
    project.write("a", "2")
    assert settle(project, env=env) == {"out"}
    (project.root / "sorted").unlink()
    assert settle(project, env=env) == {"out"}
    assert project.get(env={**env, "REGION": "north"}).value == "north\n"


def test_the_fallback_says_what_it_could_not_see(project):
    steps(project, {"out": "native('a')"}, a="1")
    message = warnings(project.get(env=NO_KERNEL))["unwatched"]
    assert all(word in message for word in ("p.py:out", "ctypes", "kernel_tracking", "files="))
    for env, sees in (({}, True), (NO_KERNEL, False)):
        checks = project.barca("doctor", "--json", env=env).json["checks"]
        assert [not check["remediation"] for check in checks if check["name"] == "reads"] == [sees]


def test_a_folder_that_the_project_names_counts_where_programs_keep_their_own_files(project):
    pipeline(
        project,
        """
        @asset()
        def out():
            return sh("cat ~/.tool/tables/* ~/.tool/own* ~/.cache/tool/*")
        """,
    )
    project.env["HOME"] = str(project.root.parent / "home")
    for name in (".tool/tables/a", ".tool/own", ".cache/tool/a"):
        project.write(f"../home/{name}", "1")
    assert project.get("out").value == "111"
    for name in (".tool/own", ".cache/tool/a"):
        project.write(f"../home/{name}", "2")
    assert project.get("out").steps == 0
    project.write("../home/.tool/tables/a", "2")
    assert project.get("out").value == "222"
