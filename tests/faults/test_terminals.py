"""A terminal obeys no text of a user's, and its loss stops a run only by SIGHUP."""

import json
import os
import pty
import random
import re
import signal
import subprocess
import sys
import time

import pytest
from mishaps import calls, pipeline, wait_for_call

from barca_core.model.escaping import StepOutput, escaped

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
CLEANS_UP = """
@task
def load():
    try:
        hold("go")
    finally:
        time.sleep(0.5)
        note("cleaned")
"""


def test_no_command_prints_a_control_character_of_a_users(project):
    project.pipeline(r"""
        ODD = "\x1b]0;title\x07\x1b[8m\x9b2J\u202e\r"
        @asset(partitions={"k": partitions(["a\x1b]0;title\x07\x1b[8m\x9b2J\u202e\r", "b\nforged"])})
        def keyed(k):
            print("\x1b]0;title\x07")
            return k
        @asset(inputs={"all": collect(keyed)}, description="\x1b[2J", tags={"t": "\x1b[2J"})
        def total(all): return [ODD]
        @asset(partitions={"k": partitions(["b\nforged\x1b[2J"])}, retries=2, retry_backoff=0)
        def failing(k): raise ValueError("\x1b]0;title\x07")
    """)
    project.pipeline("@asset\ndef broken(:", "odd\x1b[2J.py")
    commands = [
        *("get total --agent", "get keyed", "get total -o value", "get failing", "get failing --dry-run", "status"),
        *("logs --timestamps", "logs -f", "list", "why failing", "history", "stats failing", "graph", "doctor"),
        *("get \x1b[2J", "get keyed --partition k=none"),
    ]
    for command in commands:
        done = project.barca(*command.split(" "), "--pretty", code=None, env={"BARCA_LOG": "debug"})
        shown = done.stdout + done.stderr
        assert shown and not CONTROLS.search(shown), (command, shown)
        assert command not in ("get keyed", "get total --agent") or "\nforged" not in shown
    assert (
        r"error: step p.py:failing[k=b\nforged\x1b[2J] failed"
        in project.barca("get", "failing", "--pretty", code=1).stderr
    )
    assert project.get("total").value == ["\x1b]0;title\x07\x1b[8m\x9b2J\u202e\r"]


def test_a_step_keeps_its_colours_and_nothing_else(project):
    project.pipeline(r"""@task
def loud(): print("\x1b[1;31mred\x1b[0m\tand\x1b]52;c;AAAA\x07")""")
    expected = "\x1b[1;31mred\x1b[0m\tand\\x1b]52;c;AAAA\\x07\n"
    assert expected in project.barca("run", "loud").stderr
    assert project.barca("logs", "--pretty").stdout == project.barca("logs", "-f", "--pretty").stdout == expected


def test_escaping_leaves_no_control_and_keeps_json_and_ordinary_text():
    chance = random.Random(1)
    for _ in range(300):
        text = "".join(chance.choices("a[;1m\\é \n\r\t\0\x1b\x7f\x9b\u202e", k=12))
        assert not CONTROLS.search(escaped(text))
        assert not CONTROLS.search(re.sub(r"\x1b\[[0-9;]*m", "", escaped(StepOutput(text))))
        assert json.loads(escaped(json.dumps(text, ensure_ascii=False))) == text
    assert escaped(text := "é\u00a0日本\t👩\u200d💻\n\\x1b") == text


def test_a_hangup_that_arrives_twice_lets_a_step_clean_up(project):
    pipeline(project, CLEANS_UP)
    process = project.start("run", "load")
    wait_for_call(project, "holding go")
    for _ in range(2):
        process.send_signal(signal.SIGHUP)
        time.sleep(0.1)
    assert (project.finish(process).code, calls(project)[-1]) == (130, "cleaned")
    assert project.barca("history").json["runs"][0]["status"] == "cancelled"


def test_a_hangup_stops_a_call_from_python_too(project):
    pipeline(project, CLEANS_UP)
    script = "import barca, signal\ntry: barca.run('load')\nfinally: print(signal.getsignal(signal.SIGHUP).name)"
    options = {"cwd": project.root, "env": project.env, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    project.started.append(process := subprocess.Popen([sys.executable, "-c", script], text=True, **options))
    wait_for_call(project, "holding go")
    process.send_signal(signal.SIGHUP)
    assert (project.finish(process).stdout, calls(project)[-1]) == ("SIG_DFL\n", "cleaned")


def test_a_hangup_drains_a_server(project):
    process = project.start("serve", "--port", "0")
    assert "serving" in process.stderr.readline()
    process.send_signal(signal.SIGHUP)
    assert project.finish(process).code == 0


@pytest.mark.parametrize("start", [signal.SIG_IGN, signal.SIG_DFL], ids=["nohup", "plain"])
def test_a_step_has_the_hangup_setting_that_the_command_began_with(project, executor, start):
    pipeline(project, "import signal\n@task\ndef load():\n    hold('go')\n    return signal.getsignal(1).name")
    process = project.start("run", "load", preexec_fn=lambda: signal.signal(signal.SIGHUP, start))
    wait_for_call(project, "holding go")
    if start == signal.SIG_IGN:
        process.send_signal(signal.SIGHUP)
    project.write("go", "")
    assert project.finish(process).value == start.name


@pytest.mark.parametrize(("ending", "code"), [("return 1", 0), ("raise ValueError", 1)])
def test_a_run_outlives_its_terminal(project, ending, code):
    pipeline(project, f"@task\ndef load():\n    hold('go')\n    print('more')\n    {ending}")
    window, terminal = pty.openpty()
    process = project.start("run", "load", stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    wait_for_call(project, "holding go")
    os.close(window)
    project.write("go", "")
    assert process.wait(60) == code
    assert project.barca("logs").json[0]["line"] == "more"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_log_stops_nothing_but_a_lost_reply_is_an_error(project):
    project.pipeline("@asset\ndef one(): return 1")
    project.env["BARCA_MISSPELT"] = "gives a warning"
    with open("/dev/full", "w") as full:
        assert project.finish(project.start("get", "one", stderr=full)).steps == 1
        assert project.finish(project.start("get", "one", stdout=full)).code == 3
