import os
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from mishaps import HALF_WRITTEN, artifacts, assert_all_ended, calls, debris, noted_pids, pipeline, query, wait_for_call

from barca_core.scheduler.cancel import Cancel


def statuses(project):
    return [run["status"] for run in project.barca("history", "--json").json["runs"]]


def test_kill_9_keeps_finished_steps_and_leaves_no_process(project, executor):
    pipeline(
        project,
        """
        import subprocess
        @asset
        def early(): return 1
        @asset(inputs={"x": early}, partitions={"k": partitions([1, 2])})
        def late(x, k):
            if k == 2 and not os.access("go", os.F_OK):
                for child in subprocess.Popen(["sleep", "60"]), subprocess.Popen(["sleep", "60"], process_group=0):
                    note(f"pid {child.pid}")
                note(f"pid {subprocess.Popen(['sleep', '60'], start_new_session=True).pid}")
                note(f"pid {os.getpid()}")
                sum(range(10**11))  # Holds the interpreter's lock.
            return x + k
        """,
    )
    command = project.start("get", "late")
    project.wait_until(lambda: len(noted_pids(project)) == 4 and len(query(project, "SELECT id FROM results")) == 2)
    command.kill()
    assert_all_ended(project)
    assert statuses(project) == ["interrupted"]
    project.write("go", "")
    done = project.get("late")
    assert (done.value, done.steps) == ({"k=1": 2, "k=2": 3}, 1)


def test_a_half_written_result_is_never_served_and_the_next_run_clears_it(project):
    pipeline(project, HALF_WRITTEN + '@asset(inputs={"big": big})\ndef last(big): return big[-1]')
    command = project.start("get", "last")
    wait_for_call(project, "holding go")
    command.kill()
    command.wait()
    assert debris(project) and not artifacts(project)
    project.write("go", "")
    assert project.get("last").value == 7
    assert not debris(project)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_runs_finally_blocks_and_exits_130(project, executor, number):
    pipeline(
        project,
        """
        @asset
        def early(): return 1
        @asset(inputs={"x": early}, retries=3)
        def late(x):
            try:
                note(f"pid {os.getpid()}")
                hold("go")
            finally:
                time.sleep(0.1)
                note("cleaned up")
        """,
    )
    command = project.start("get", "late")
    wait_for_call(project, "holding go")
    command.send_signal(number)
    done = project.finish(command)
    assert (done.code, done.envelope["kind"]) == (130, "cancelled")
    assert calls(project)[1:] == ["holding go", "cleaned up"]
    assert_all_ended(project)
    assert statuses(project) == ["cancelled"]
    project.write("go", "")
    assert project.get("late").ran == ["late"]


def test_a_signal_that_is_delivered_twice_counts_once():
    cancel = Cancel()
    with cancel.on_signals():
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    assert cancel.requests == 1


def test_a_second_interrupt_kills_a_step_that_will_not_stop(project):
    pipeline(
        project,
        """
        @asset
        def stubborn():
            try:
                note(f"pid {os.getpid()}")
                hold("go")
            finally:
                hold("never")
        """,
    )
    command = project.start("get")
    for stage in ("holding go", "holding never"):
        wait_for_call(project, stage)
        time.sleep(0.05)
        command.send_signal(signal.SIGINT)
    assert command.wait(10) == 130
    assert_all_ended(project)


@pytest.mark.parametrize(
    "body",
    [
        "try: hold('go')\n    except KeyboardInterrupt: return 'partial'",
        # The worker ignores SIGINT while it waits here, and only the shell is stopped.
        "if os.system('echo holding go >> calls.log; until test -e go; do sleep 0.02; done'): return 'partial'",
    ],
    ids=["caught", "shell"],
)
def test_what_a_step_returns_after_an_interrupt_is_not_cached(project, body):
    pipeline(project, f"@asset\ndef train():\n    {body}\n    return 'whole'\n")
    command = project.start("get")
    wait_for_call(project, "holding go")
    command.send_signal(signal.SIGINT)
    assert project.finish(command).code == 130
    project.write("go", "")
    assert project.get().value == "whole"


def test_an_interrupt_reaches_a_step_and_its_branches(project):
    pipeline(
        project,
        """
        @task
        def branch():
            try: hold("go")
            finally: note("branch cleaned up")
        @task
        def parent():
            try: parallel(partial(branch))
            finally: note("parent cleaned up")
        """,
    )
    command = project.start("run", "parent")
    wait_for_call(project, "holding go")
    command.send_signal(signal.SIGINT)
    assert project.finish(command).code == 130
    assert sorted(calls(project)) == ["branch cleaned up", "holding go", "parent cleaned up"]


def test_an_interrupted_refresh_leaves_the_pinned_result(project):
    pipeline(
        project,
        """
        @asset(freshness=Manual)
        def model():
            try: hold("go")
            except KeyboardInterrupt: pass
            return time.time()
        """,
    )
    project.write("go", "")
    pinned = project.get().value
    (project.root / "go").unlink()
    command = project.start("get", "--refresh", "model")
    project.wait_until(lambda: len(calls(project)) == 2)
    command.send_signal(signal.SIGINT)
    assert project.finish(command).code == 130
    project.write("go", "")
    assert project.get().value == pinned


def test_a_second_interrupt_ends_the_wait_for_a_locked_ledger(project):
    pipeline(project, "@asset\ndef slow(): hold('go')")
    command = project.start("get")
    wait_for_call(project, "holding go")
    with closing(sqlite3.connect(project.root / ".barca/metadata.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        for _ in range(2):
            command.send_signal(signal.SIGINT)
            time.sleep(0.5)
        assert command.wait(10) == 130


def test_a_command_with_its_standard_streams_closed_still_works(project):
    project.pipeline("@asset\ndef loud(): print('hello')")
    assert project.start("get", preexec_fn=lambda: os.closerange(0, 3)).wait(60) == 0
    assert project.get().ran == []
