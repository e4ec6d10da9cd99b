"""What a run's steps print: passed to its listeners, and kept in metadata.db."""

import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from barca_core.metadata.history import History, UnfinishedLine

if TYPE_CHECKING:
    from barca_core.scheduler.screen import Screen

# Of one run. What steps print beyond it is shown but not kept.
MAX_LOG_BYTES = 20_000_000
# Unfinished lines are sent whole whenever one changes, so only this many are, and only the ends of long ones.
_MOST_UNFINISHED = 100
_LONGEST_UNFINISHED = 2000
_COLOUR = r"\x1b\[[0-9;]*m"


class RunLog:
    """The output of one run. `emit` takes an event's type, and its other keys as keywords.

    A finished line is announced at once and stored for good. Unfinished ones, such as progress bars, are announced and
    stored as they stand at each `flush`, in place of their earlier states.
    """

    def __init__(self, history: History, run_id: str, emit: Callable[..., None]) -> None:
        self.bytes = 0
        self._history = history
        self.run_id = run_id
        self._emit = emit
        # Those with something on them, oldest first.
        self._screens: dict[Screen, None] = {}
        self._unfinished: list[UnfinishedLine] = []

    def write(self, step: str, stream: str, lines: str, *, show: bool = True) -> None:
        """Add whole lines about a step, such as its traceback, after all that it has printed."""
        for screen in [screen for screen in self._screens if screen.step == step]:
            screen.finish()
            self.update(screen)
        self._add(step, stream, lines, show=show)

    def update(self, screen: "Screen") -> None:
        """Take the lines that a screen has finished, and follow it for as long as it has others."""
        if finished := screen.take_finished():
            self._add(screen.step, screen.stream, "\n".join(finished), show=True)
        if screen.is_empty:
            self._screens.pop(screen, None)
        else:
            self._screens[screen] = None

    def flush(self) -> None:
        """Called several times a second while the run goes on, just before metadata.db commits."""
        for screen in list(self._screens):
            screen.tick()
            self.update(screen)
        lines = [
            UnfinishedLine(screen.step, screen.stream, screen.written_at, _shortened(text))
            for screen in self._screens
            for text in screen.unfinished
        ][:_MOST_UNFINISHED]
        if lines != self._unfinished:
            self._unfinished = lines
            self._history.set_unfinished_lines(self.run_id, lines)
            self._emit("unfinished_output", lines=[line._asdict() for line in lines])

    def _add(self, step: str, stream: str, lines: str, *, show: bool) -> None:
        now = time.time()
        if self.bytes < MAX_LOG_BYTES:
            self.bytes += len(lines) + len(step) + 40
            cut = f"\n[barca keeps the first {MAX_LOG_BYTES // 10**6} MB of a run's output]"
            kept = lines if self.bytes < MAX_LOG_BYTES else lines + cut
            self._history.add_output(self.run_id, step, stream, now, kept)
        if show:
            self._emit("output", node_id=step, stream=stream, at=now, text=lines)


def _shortened(text: str) -> str:
    text = re.sub(_COLOUR, "", text).rstrip()
    return text if len(text) <= _LONGEST_UNFINISHED else f"…{text[-_LONGEST_UNFINISHED:]}"
