"""Shows a run on standard error: what steps print, warnings, and on a terminal one line that is kept current."""

import os
import sys
import time
from contextlib import suppress

from barca_core.model.events import Event

# Beyond this many, nodes that ran are only counted.
_MOST_NODES = 50


class Progress:
    def __init__(self, *, explain: bool, agent: bool, quiet: bool = False) -> None:
        """`explain` gives a line to each node that ran, `agent` one to each step, and `quiet` no progress at all."""
        self._quiet = quiet
        self._live = sys.stderr.isatty() and not (agent or quiet) and os.environ.get("TERM") != "dumb"
        self._explain = explain or self._live
        self._agent = agent
        self._started = time.monotonic()
        self._running: dict[str, None] = {}
        self._counts = 0, 0, 0
        self._nodes = 0
        self._drawn = False
        self._debugging = False

    def __call__(self, event: Event) -> None:
        kind, node = event["type"], event.get("node_id")
        if kind == "output":
            prefix = "" if self._debugging else f"[{node}] "
            self.write(prefix + event["text"].replace("\n", f"\n{prefix}"))
        elif kind == "warning":
            self.write(f"[barca] warning: {event['message']}")
        elif kind == "waiting":
            self.write(f"[barca] waiting for {node}, which another command is computing")
        elif kind == "queued":
            self.write(f"[barca] run {event['run_id']} is waiting for its turn on the server")
        elif kind == "node_started":
            self._running[event["node_id"]] = None
            if self._agent:
                self.write(f"[barca] running {node}: {event['reason']}")
        elif kind == "node_finished":
            self._node_finished(event)
        elif kind == "step_finished" and self._agent:
            self.write(f"[barca] {node} {'cached' if event.get('cached') else 'done' if event['ok'] else 'failed'}")
        elif kind == "progress":
            self._counts = event["executed"], event["cached"], event["total"]
            self._draw()
        elif kind == "run_finished" and not self._quiet:
            self._live = False
            executed, _, total = self._counts
            ending = "done" if event["ok"] else event["outcome"]["status"]
            if executed or ending != "error":
                self.write(f"[barca] {executed}/{total} steps | {ending} in {time.monotonic() - self._started:.1f}s")

    def write(self, text: str, end: str = "\n") -> None:
        # A closed standard error must not fail the run.
        with suppress(OSError):
            sys.stderr.write(("\r\x1b[K" if self._drawn else "") + text + end)
            sys.stderr.flush()
        self._drawn = False

    def prompt(self, text: str) -> str:
        self._debugging, self._live = True, False
        self.write(text, end="")
        return sys.stdin.readline()

    def _node_finished(self, event: Event) -> None:
        self._running.pop(event["node_id"], None)
        self._nodes += 1
        if self._explain and not self._agent and (self._nodes <= _MOST_NODES or event["failed"]):
            keys = f", {event['steps']:,} keys" if event["steps"] > 1 else ""
            verb, why = ("failed", "") if event["failed"] else ("ran", f": {event['reason']}")
            self.write(f"[barca] {verb} {event['node_id']} ({event['elapsed_seconds']:.2f}s{keys}){why}")

    def _draw(self) -> None:
        if self._live and self._running:
            executed, cached, total = self._counts
            names = ", ".join(node.rpartition(":")[2] for node in list(self._running)[:4])
            line = f"[barca] {executed + cached:,}/{total:,} | {time.monotonic() - self._started:.0f}s | {names}"
            self.write(line[: (os.get_terminal_size(2).columns or 80) - 1], end="")
            self._drawn = True
