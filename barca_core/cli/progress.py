"""Shows a run on standard error."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TextIO

from barca_core.cache.reasons import listed
from barca_core.model.escaping import StepOutput, escaped, one_line
from barca_core.model.events import Event

# Beyond this many, nodes that ran are only counted.
_MOST_NODES = 50
# Into a pipe or a file, a progress bar is printed this often, to show that the run is alive without flooding the log.
_PIPED_SECONDS = 30
_STEPS_TO_ESTIMATE = 5
# With the terminal's own wrapping off, a character whose width is misjudged can't add a row that is never erased.
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_ERASE_ROW, _UP = "\r\x1b[K", "\x1b[A"


class Progress:
    """A listener that prints steps' output and warnings. On a terminal, it keeps bars and the run's counts current."""

    def __init__(self, *, explain: bool, agent: bool, quiet: bool = False) -> None:
        """`explain` gives a line to each node that ran, `agent` one to each step, and `quiet` no progress at all."""
        self._footer = Footer(sys.stderr)
        self._quiet = quiet
        self._shows_counts = self._footer.can_draw and not (agent or quiet)
        self._explain = explain or self._shows_counts
        self._agent = agent
        self._started = self._printed_at = self._counted_at = time.monotonic()
        self._running: dict[str, None] = {}
        self._executed = self._cached = self._total = 0
        self._finished_nodes = 0
        self._unfinished: list[str] = []
        self._printed: list[str] = []
        self._debugging = False

    def __call__(self, event: Event) -> None:
        node = one_line(event.get("node_id") or "") if self._agent or event["type"] == "waiting" else ""
        match event["type"]:
            case "output":
                self.write(self._labelled(event))
            case "unfinished_output":
                self._unfinished = list(map(self._labelled, event["lines"]))
                self._draw()
            case "warning":
                self.write(f"[barca] warning: {event['message']}")
            case "waiting":
                self.write(f"[barca] {event.get('message', f'waiting for {node}')}")
            case "stopping":
                steps = one_line(listed(event["steps"]))
                self.write(f"[barca] stopping {steps}. Another Ctrl-C kills what is still running")
            case "queued":
                self.write(f"[barca] run {event['run_id']} is waiting for its turn on the server")
            case "node_started":
                self._running[event["node_id"]] = None
                if self._agent:
                    self.write(f"[barca] running {node}: {one_line(event['reason'])}")
            case "node_finished":
                self._node_finished(event)
            case "step_finished" if self._agent:
                self.write(f"[barca] {node} {'cached' if event.get('cached') else 'done' if event['ok'] else 'failed'}")
            case "progress":
                self._executed, self._cached, self._total = event["executed"], event["cached"], event["total"]
                self._draw()
            case "run_finished":
                self.clear()
                ending = "done" if event["ok"] else event["outcome"]["status"]
                if not self._quiet and (self._executed or ending != "error"):
                    seconds = time.monotonic() - self._started
                    self.write(f"[barca] {self._executed}/{self._total} steps | {ending} in {seconds:.1f}s")

    def write(self, text: str, end: str = "\n") -> None:
        # A closed standard error must not fail the run.
        with suppress(OSError):
            self._footer.write(escaped(text) + end)

    def clear(self) -> None:
        """Erase the bars and the counts, so that others can write to the terminal."""
        self._shows_counts, self._unfinished = False, []
        self._draw()

    def prompt(self, text: str) -> str:
        self._debugging = True
        self.clear()
        self.write(StepOutput(text), end="")
        # A terminal that has gone is at the end of its input.
        with suppress(OSError):
            return sys.stdin.readline()
        return ""

    def _labelled(self, output: Event) -> str:
        prefix = "" if self._debugging else f"[{one_line(output['node_id'])}] "
        return StepOutput(prefix + str(output["text"]).replace("\n", f"\n{prefix}"))

    def _node_finished(self, event: Event) -> None:
        self._running.pop(event["node_id"], None)
        self._finished_nodes += 1
        if self._explain and not self._agent and (self._finished_nodes <= _MOST_NODES or event["failed"]):
            keys = f", {event['steps']:,} keys" if event["steps"] > 1 else ""
            verb, why = ("failed", "") if event["failed"] else ("ran", f": {one_line(event['reason'])}")
            self.write(f"[barca] {verb} {event['node_id']} ({event['elapsed_seconds']:.2f}s{keys}){why}")

    def _draw(self) -> None:
        if self._footer.can_draw:
            counts = [self._counts()] if self._shows_counts and self._running else []
            with suppress(OSError):
                self._footer.show(self._unfinished + counts)
        elif self._running and not self._quiet and time.monotonic() - self._counted_at > _PIPED_SECONDS:
            self._counted_at = time.monotonic()
            self.write(self._counts())
        elif changed := [line for line in self._unfinished if line not in self._printed]:
            if sys.stderr.isatty() or time.monotonic() - self._printed_at > _PIPED_SECONDS:
                self._printed, self._printed_at = self._unfinished, time.monotonic()
                self.write(StepOutput("\n".join(changed)))
        elif not self._unfinished:
            self._printed_at = time.monotonic()

    def _counts(self) -> str:
        names = ", ".join(node.rpartition(":")[2] for node in list(self._running)[:4])
        seconds = time.monotonic() - self._started
        done, left = self._executed + self._cached, ""
        if self._executed >= _STEPS_TO_ESTIMATE and done < self._total:
            left = f", about {_duration(seconds / self._executed * (self._total - done))} left"
        return f"[barca] {done:,}/{self._total:,} | {_duration(seconds)}{left} | {names}"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h {minutes % 60:02}m" if minutes >= 60 else f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
    )


class Footer:
    """Writes to a stream, and keeps some lines below all that it writes. It draws those only on a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self.can_draw = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._stream = stream
        self._rows: list[str] = []

    def write(self, text: str) -> None:
        """`text` must end in a newline, unless the footer is empty."""
        self._replace(text, self._rows)

    def show(self, lines: Sequence[str]) -> None:
        rows = []
        if self.can_draw and lines:
            with suppress(OSError):
                width, height = os.get_terminal_size(self._stream.fileno())
                rows = [row for line in lines for row in _wrapped(line, max((width or 80) - 1, 2))]
                # What scrolls off the top can't be erased.
                rows = rows[-max((height or 24) - 1, 1) :]
        if rows != self._rows:
            self._replace("", rows)

    def _replace(self, text: str, rows: list[str]) -> None:
        erased = _UP.join([_ERASE_ROW] * len(self._rows))
        self._rows = rows
        self._stream.write(erased + text + (_WRAP_OFF + "\n".join(rows) + _WRAP_ON if rows else ""))
        self._stream.flush()


def _wrapped(line: str, width: int) -> Iterator[str]:
    from unicodedata import east_asian_width

    row, used = "", 0
    for character in line.expandtabs():
        needed = 2 if east_asian_width(character) in "WF" else 1
        if used + needed > width:
            yield row
            row, used = "", 0
        row, used = row + (character if character.isprintable() else " "), used + needed
    yield row
