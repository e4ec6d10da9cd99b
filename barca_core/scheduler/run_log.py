"""What a run's steps print: passed to its listeners, and kept in metadata.db."""

import time
from collections.abc import Callable

from barca_core.metadata.history import History

# Of one run. What steps print beyond it is shown but not kept.
MAX_LOG_BYTES = 20_000_000


class RunLog:
    """The output of one run. `emit` takes an event's type, and its other keys as keywords."""

    def __init__(self, history: History, run_id: str, emit: Callable[..., None]) -> None:
        self.bytes = 0
        self._history = history
        self._run_id = run_id
        self._emit = emit

    def write(self, step: str, stream: str, lines: str, *, show: bool = True) -> None:
        now = time.time()
        if self.bytes < MAX_LOG_BYTES:
            self.bytes += len(lines) + len(step) + 40
            cut = f"\n[barca keeps the first {MAX_LOG_BYTES // 10**6} MB of a run's output]"
            kept = lines if self.bytes < MAX_LOG_BYTES else lines + cut
            self._history.add_output(self._run_id, step, stream, now, kept)
        if show:
            self._emit("output", node_id=step, stream=stream, at=now, text=lines)

    def flush(self) -> None:
        """Called several times a second while the run goes on, just before metadata.db commits."""
