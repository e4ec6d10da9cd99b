"""Progress bars and other lines with no newline yet: on a terminal, in a pipe, in the log and over HTTP."""

import fcntl
import json
import os
import pty
import random
import select
import struct
import termios

import pyte
import pytest
from serving import Served

from barca_core.model.messages import TAG
from barca_core.scheduler.output import Output
from barca_core.scheduler.run_log import RunLog

BARS = """
from tqdm import tqdm

def pause(name):
    while not os.path.exists(name):
        time.sleep(0.02)

@asset(partitions={"k": partitions(["a", "b"])})
def train(k):
    style = {"bar_format": "{desc} {n}/{total}", "mininterval": 0, "miniters": 1}
    for epoch in tqdm(range(2), f"epochs-{k}", **style):
        for batch in tqdm(range(3000), f"batches-{k}", leave=False, **style):
            if (epoch, batch) == (1, 7):
                pause("go")
        tqdm.write(f"loss-{k} {epoch}", sys.stderr)
"""
MIDWAY = [f"[p.py:train[k={k}]] {bar}" for k in "ab" for bar in (f"epochs-{k} 1/2", f"batches-{k} 7/3000")]
LOGGED = [line for k in "ab" for line in (f"loss-{k} 0", f"loss-{k} 1", f"epochs-{k} 2/2")]


class Pipe:
    """A worker's pipe with its run's log, which this stands in for the history of."""

    def __init__(self):
        self.reader, self.writer = os.pipe()
        self.lines, self.unfinished, self.events = [], [], []
        self.log = RunLog(self, "run", lambda kind, **keys: self.events.append(kind))
        self.output = Output(self.reader, "stderr", lambda row: f"key{row}", self.log)

    def add_output(self, run_id, step, stream, at, text):
        self.lines += [(step, line) for line in text.split("\n")]

    def set_unfinished_lines(self, run_id, lines):
        self.unfinished = [line.text for line in lines]

    def send(self, *pieces):
        for piece in pieces:
            os.write(self.writer, piece)
            self.output.drain()

    def end(self):
        self.output.end_job()
        self.log.flush()
        assert self.unfinished == []
        return [line for _, line in self.lines]


@pytest.fixture
def pipe():
    made = Pipe()
    yield made
    os.close(made.reader)
    os.close(made.writer)


class Terminal:
    """A command on a pseudo-terminal, and what a person would see of it."""

    def __init__(self, project, *arguments, term="xterm", width=100):
        self.project = project
        self.ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, width, 0, 0))
        self.screen = pyte.Screen(width, 40)
        self.stream = pyte.ByteStream(self.screen)
        project.env["TERM"] = term
        self.process = project.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs)
        self.theirs = theirs

    @property
    def lines(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.stream.feed(os.read(self.ours, 65536))
        return [line.rstrip() for line in self.screen.display if line.strip()]

    def wait_for(self, *lines):
        self.project.wait_until(lambda: set(lines) <= set(self.lines))

    def end(self):
        self.project.wait_until(lambda: self.lines and self.process.poll() is not None)
        lines = self.lines
        os.close(self.ours)
        os.close(self.theirs)
        return lines


def printed(lines):
    return sorted(line.partition("]] ")[2] for line in lines if line.startswith("[p.py:"))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("\r10%\r20%\r100%\ndone\n", ["100%", "done"]),
        ("10%\r20%\r", ["20%"]),
        ("a long state\rshort", ["short"]),
        ("one \r\n\r\ntwo\r\n", ["one ", "", "two"]),
        ("naïve ☃ 😀\n\n\nend", ["naïve ☃ 😀", "", "", "end"]),
        ("wait |\b/\b-\bok\n", ["wait ok"]),
        ("\rgone\r    \r", []),
        ("\x1b[?25lgone\r\x1b[Kleft\x1b[2K\x1b[1Glast\x1b[?25h\n", ["last"]),
        ("\x1b[31mred\x1b[0m\n\r\x1b[32m1\r\x1b[32m2\x1b[0m\n", ["\x1b[31mred\x1b[0m", "\x1b[32m2\x1b[0m"]),
        ("\rout 0\n\rin 0\x1b[A\n\rin 1\x1b[A\rout 1\n\r    \x1b[A\rout 2\nafter\n", ["out 2", "after"]),
        ("\ra 0\n\rb 0\n\x1b[2Aa 1\nb 1\n\x1b[2Fa 2\nb 2\n", ["a 2", "b 2"]),
        ("\x1b[999999999Atop\n", ["top"]),
        ("nul \0 and \0barca:x\0 stay \0barca:1", ["nul \0 and \0barca:x\0 stay \0barca:1"]),
    ],
)
def test_a_log_keeps_last_states_wherever_the_reads_fall(pipe, text, lines):
    data, chance = text.encode(), random.Random(1)
    for size in (len(data), 1, 2, 3, *chance.choices(range(4, 20), k=5)):
        pipe.lines.clear()
        pipe.send(*[data[start : start + size] for start in range(0, len(data), size)])
        assert pipe.end() == lines, size


def test_each_key_keeps_its_own_unfinished_line(pipe):
    data = b"%b1\0\rone%b22\0two" % (TAG, TAG)
    pipe.send(*[bytes([byte]) for byte in data])
    pipe.end()
    assert pipe.lines == [("key1", "one"), ("key22", "two")]


def test_a_flush_between_the_two_halves_of_a_nested_update_logs_nothing(pipe):
    pipe.send(b"\router")
    for number in range(10):
        pipe.send(b"\n")
        pipe.log.flush()
        pipe.send(b"\rinner %d\x1b[A" % number)
    pipe.log.flush()
    assert (pipe.lines, pipe.unfinished) == ([], ["outer", "inner 9"])


def test_a_bar_that_has_ended_is_logged_without_waiting_for_more_output(pipe):
    pipe.send(b"\r50%\r100%\n")
    for _ in range(3):
        pipe.log.flush()
    assert (pipe.lines, pipe.unfinished) == ([("keyNone", "100%")], [])


def test_a_traceback_comes_after_the_bar_that_it_cut_short(pipe):
    pipe.send(b"\r50%")
    pipe.log.write("keyNone", "stderr", "Traceback")
    assert pipe.end() == ["50%", "Traceback"]


def test_events_and_held_lines_are_bounded(pipe):
    pipe.send(*[b"".join(b"\r%d" % number for number in range(start, start + 1000)) for start in range(0, 20000, 1000)])
    pipe.log.flush()
    pipe.log.flush()
    assert (pipe.events, pipe.unfinished) == (["unfinished_output"], ["19999"])
    pipe.send(b"\n\rbar" * 1000, *[b"." * 50_000] * 10)
    assert len(pipe.lines) > 900
    pipe.log.flush()
    assert sum(map(len, pipe.unfinished)) < 3000
    pipe.send(*[b"." * 50_000] * 20)
    assert len(pipe.lines[-1][1]) > 1_000_000


@pytest.mark.parametrize("how", ["get", "watch", "server"])
def test_nested_bars_of_two_keys_are_live_on_a_terminal_and_leave_their_last_states(project, how):
    project.pipeline(BARS)
    project.env["BARCA_POOL_SIZE"] = "2"
    served = how == "server" and Served(project)
    terminal = Terminal(project, *(["get", "train", "--server", served.url] if served else [how, "train"]))
    terminal.wait_for(*MIDWAY)
    project.write("go", "")
    if how == "watch":
        terminal.wait_for("[barca] watching for changes")
        terminal.process.terminate()
    assert printed(terminal.end()) == sorted(LOGGED)
    assert sorted(entry["line"] for entry in project.barca("logs").json) == sorted(LOGGED)
    if served:
        served.stop()


def test_another_process_sees_the_bars_of_a_piped_run_whose_own_log_gets_only_last_states(project):
    project.pipeline(BARS)
    served, run = Served(project), project.start("get", "train", "-j", "2")
    bars = {line.partition("]] ")[2] for line in MIDWAY}
    project.wait_until(lambda: bars <= {entry["line"] for entry in project.barca("logs").json})
    followers = [Terminal(project, "logs", "-f", *where) for where in ([], ["--server", served.url])]
    for follower in followers:
        follower.wait_for(*bars)
    with served.http.stream("GET", f"/runs/{served.get('/runs')['runs'][0]['run_id']}/events") as reply:
        event = next(json.loads(line[6:]) for line in reply.iter_lines() if "unfinished_log" in line)
    assert {entry["line"] for entry in event["lines"]} >= bars
    project.write("go", "")
    assert set(printed(project.finish(run).stderr.split("\n"))) - bars == set(LOGGED)
    for follower in followers:
        assert sorted(line for line in follower.end() if not line.startswith("[barca]")) == sorted(LOGGED)
    served.stop()


def test_a_killed_run_keeps_where_its_bar_had_got_to(project):
    project.pipeline("@asset\ndef a():\n    print('\\r1%\\r2%', end='', flush=True)\n    time.sleep(60)")
    run = project.start("get", "a")
    project.wait_until(lambda: project.barca("logs").json)
    run.kill()
    run.wait()
    assert project.barca("logs", "--pretty").stdout == project.barca("logs", "-f", "--pretty").stdout == "2%\n"


@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_long_line_and_a_prompt_are_shown_before_their_newlines(project, term):
    project.pipeline("""
        @task
        def ask():
            print("語" * 30 + "end", end="", file=sys.stderr, flush=True)
            while not os.path.exists("go"):
                time.sleep(0.02)
            print(file=sys.stderr)
            print("Hello,", input("Name? "))
    """)
    terminal = Terminal(project, "run", "ask", term=term, width=40)
    project.wait_until(lambda: "語end" in "".join(terminal.lines))
    project.write("go", "")
    terminal.wait_for("Name?")
    os.write(terminal.ours, b"Ada\n")
    lines = terminal.end()
    assert lines[lines.index("Name? Ada") + 1] == "Hello, Ada"
    assert term == "dumb" or "".join(lines).count("end") == 1
