"""Asks a run to stop."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from barca_core.host.hangup import treat_hangup_as_sigterm
from barca_core.model.errors import BarcaError, Cancelled

# `timeout` and `uv run` can deliver one signal twice.
_ECHO_SECONDS = 0.02


class Cancel:
    """The requests to stop one run, from a signal or from another thread."""

    def __init__(self) -> None:
        # The first request interrupts the running steps and lets them clean up. The second kills them.
        self.requests = 0
        self._signalled = 0.0
        # What the run ends with.
        self.error: BarcaError = Cancelled(
            "The run was cancelled.", "Steps that finished are cached. Run the command again to go on."
        )

    def request(self, *_: object) -> None:
        self.requests += 1

    def raise_if_requested(self) -> None:
        if self.requests:
            raise self.error

    def raise_if_insisted(self) -> None:
        if self.requests > 1:
            raise self.error

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Ctrl-C, SIGTERM and SIGHUP become requests, which never cut the bookkeeping short. Main thread only."""
        try:
            before = {number: signal.signal(number, self._on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
            if treat_hangup_as_sigterm():
                before[signal.SIGHUP] = signal.SIG_DFL
        except ValueError:
            before = {}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _on_signal(self, *_: object) -> None:
        if time.monotonic() - self._signalled > _ECHO_SECONDS:
            self._signalled = time.monotonic()
            self.request()
