import os
import shlex

import pytest

FAILING = """
    def helper(x):
        doubled = x * 2
        try:
            {}[doubled]
        except KeyError as error:
            raise ValueError("boom") from error

    @asset
    def bad(): return helper(21)

    @asset
    async def waits():
        import asyncio
        await asyncio.sleep(0)
        return helper(21)
"""
PAUSING = "@asset\ndef pauses():\n    secret = 6 * 7\n    breakpoint()\n    return secret"


@pytest.mark.parametrize("name", ["bad", "waits"])
def test_a_traceback_has_the_users_frames_and_the_cause(project, name):
    project.pipeline(FAILING)
    traceback = project.get(name, code=1).envelope["traceback"]
    frames = [line.split()[1::4] for line in traceback.splitlines() if line.startswith("  File")]
    assert frames == [['"p.py",', "helper"], ['"p.py",', name], ['"p.py",', "helper"]]
    assert "KeyError: 42" in traceback and traceback.endswith("ValueError: boom")


@pytest.mark.parametrize("name", ["bad", "waits"])
def test_pdb_opens_in_the_frame_that_raised_and_shows_none_of_ours(project, name):
    project.pipeline(FAILING)
    done = project.get(name, "--pdb", stdin="p doubled + 1000\nwhere\nquit\n", code=1)
    assert "1042" in done.stderr and f"{name}()" in done.stderr and "asyncio/" not in done.stderr


def test_breakpoint_prompts_on_a_terminal(project, executor):
    project.pipeline(PAUSING)
    keyboard, terminal = os.openpty()
    process = project.start("get", "-o", "value", stdin=terminal)
    os.write(keyboard, b"p secret + 1000\ncontinue\n")
    done = project.finish(process)
    os.close(keyboard)
    os.close(terminal)
    assert (done.code, done.stdout) == (0, "42\n") and "1042" in done.stderr


def test_breakpoint_without_a_terminal_fails_the_step_and_says_why(project):
    project.pipeline(PAUSING)
    assert "needs a terminal" in project.error("get", code=1)
    assert project.get(env={"PYTHONBREAKPOINT": "0"}).value == 42


@pytest.mark.parametrize("key", ["a b", "x,y=z", "it's"])
def test_the_suggested_command_reruns_just_the_failed_key(project, key):
    project.pipeline(f"""
        @asset(partitions={{"k": partitions(["fine", {key!r}]), "n": partitions([1])}})
        def each(k, n):
            assert k == "fine" or Path("mended").exists()
            return k
    """)
    command = project.get("--env", "dev", code=1).envelope["remediation"].splitlines()[-1]
    project.write("mended", "")
    done = project.barca(*shlex.split(command)[1:])
    assert (done.steps, list(done.value)) == (1, [f"k={key},n=1"])


def test_the_suggested_command_repeats_a_refresh_that_failed(project):
    project.pipeline("@asset(track_reads=False)\ndef flaky(): return int(os.environ['N'])")
    project.get(env={"N": "1"})
    command = project.get("--refresh", "flaky", code=1).envelope["remediation"].splitlines()[-1]
    assert project.get(*shlex.split(command)[2:], env={"N": "2"}).value == 2


def test_a_broken_file_stops_only_what_needs_it(project):
    project.pipeline("@asset\ndef sound(): return 1")
    project.pipeline("@asset\ndef cracked(): return (", name="q.py")
    done = project.get("sound")
    assert done.value == 1 and "q.py:6" in done.stderr
    assert "q.py:6" in project.error("get", "cracked")
    assert "q.py:6" in project.error("get")
