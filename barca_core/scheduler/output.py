"""Reads what a worker prints."""

import codecs
import os
import re
import select
from collections.abc import Callable

from barca_core.model.messages import TAG
from barca_core.scheduler.run_log import RunLog
from barca_core.scheduler.screen import Screen

_ROW_DIGITS = 9
_WHOLE_TAG = re.escape(TAG) + rb"(\d{1,%d})\x00" % _ROW_DIGITS


class Output:
    """One of a worker's two pipes. It tells which step wrote each piece of text, and passes that to the run's log."""

    def __init__(
        self,
        descriptor: int,
        stream: str,
        step_of: Callable[[int | None], str],
        log: RunLog | None,
        mask: Callable[[str], str] = str,
    ) -> None:
        """`step_of` names the step that is printing, given the row of the last tag."""
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self._stream = stream
        self._step_of = step_of
        self._log = log
        self._mask = mask
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        self._has_read = False
        self._row: int | None = None
        self._start_of_tag = b""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._screen: Screen | None = None

    def read(self) -> bool | None:
        """True if there was something, None if there is nothing yet, False at the end."""
        try:
            data = os.read(self.descriptor, 1 << 16)
        except BlockingIOError:
            return None
        self._has_read = True
        text, *tagged = re.split(_WHOLE_TAG, self._start_of_tag + data)
        for place, (row, following) in enumerate(zip(tagged[::2], tagged[1::2], strict=True)):
            if text or not place:
                self._end_step(text)
            self._row, text = int(row), following
        self._start_of_tag = _start_of_tag(text)
        self._pass_on(self._decoder.decode(text.removesuffix(self._start_of_tag)))
        return bool(data)

    def drain(self) -> None:
        # Bounded, since a child that outlives its step may never stop writing.
        for _ in range(64):
            if not self.read():
                break

    def take_unfinished(self) -> str:
        """The line that the step is in the middle of, for use as a prompt. It is left out of the log."""
        line = self._screen.take_current_line() if self._screen else ""
        self._end_step(b"")
        return line

    def end_job(self) -> None:
        if self._has_read or self._poll.poll(0):
            self.drain()
            self._end_step(self._start_of_tag)
            self._row, self._start_of_tag, self._has_read = None, b"", False

    def _end_step(self, last: bytes) -> None:
        self._pass_on(self._decoder.decode(last, final=True))
        if self._screen and self._log:
            self._screen.finish()
            self._log.update(self._screen)
        self._screen = None

    def _pass_on(self, text: str) -> None:
        if text and self._log:
            self._screen = self._screen or Screen(self._step_of(self._row), self._stream, self._mask)
            self._screen.write(text)
            self._log.update(self._screen)


def _start_of_tag(data: bytes) -> bytes:
    """The end of `data`, if the next read may complete it to a tag."""
    _, first, rest = data[-len(TAG) - _ROW_DIGITS :].rpartition(TAG[:1])
    end = first + rest
    return end if first and (TAG.startswith(end) or end.removeprefix(TAG).isdigit()) else b""
