"""Splits what comes down one of a worker's pipes into whole lines, by the key that wrote them."""

import os
from collections.abc import Callable

from barca_core.model.messages import TAG
from barca_core.scheduler.run_log import RunLog

# Text with no newline is passed on in pieces of about this size.
_LONGEST_LINE = 1 << 20


class Output:
    def __init__(self, descriptor: int, stream: str, step_of: Callable[[int | None], str], log: RunLog | None) -> None:
        """`step_of` names the step that is printing, given the row of the last tag."""
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self._stream = stream
        self._step_of = step_of
        self._log = log
        self._row: int | None = None
        self._rest = b""

    def read(self) -> bool | None:
        """True if there was something, None if there is nothing yet, False at the end."""
        try:
            data = os.read(self.descriptor, 1 << 16)
        except BlockingIOError:
            return None
        text, *tagged = (self._rest + data).split(TAG)
        for part in tagged:
            row, ended, after = part.partition(b"\0")
            if ended and row.isdigit() and len(row) < 10:
                self._pass_on(text)
                self._row, text = int(row), after
            else:
                text += TAG + part
        end = len(text) if len(text) > _LONGEST_LINE else text.rfind(b"\n") + 1
        self._pass_on(text[:end])
        self._rest = text[end:]
        return bool(data)

    def drain(self) -> None:
        # Bounded, since a child that outlives its step may never stop writing.
        for _ in range(64):
            if not self.read():
                break

    def take_unfinished(self) -> str:
        rest, self._rest = self._rest, b""
        return rest.decode(errors="replace")

    def end_job(self) -> None:
        self.drain()
        self._pass_on(self._rest)
        self._row, self._rest = None, b""

    def _pass_on(self, lines: bytes) -> None:
        if lines and self._log:
            self._log.write(
                self._step_of(self._row),
                self._stream,
                lines.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n"),
            )
