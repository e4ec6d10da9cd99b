"""A worker's standard streams. Output goes down its pipes, tagged with the key that wrote it."""

import io
import os
import sys

from barca_core.model.messages import PROMPT, TAG, Channel


class Streams:
    """The standard input, output and error of a worker's steps."""

    def __init__(self, terminal: Channel | None) -> None:
        """With a channel, reading standard input asks the user, which is what makes debuggers work."""
        self._stdin = _PromptedInput(terminal) if terminal else open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
        self._copies = os.dup(1), os.dup(2)
        self._open()

    def begin(self, row: int | None, *, at_once: bool) -> None:
        """Output that bypasses `sys.stdout` has no tag of its own, so slow steps are tagged before they start."""
        for raw in self._raws:
            raw.tag(row)
            if at_once:
                raw.write(b"")

    def flush(self, *, native: bool = False) -> None:
        """Send what the step printed, and put back the streams that it replaced or closed."""
        try:
            self._stdout.flush()
            self._stderr.flush()
        except (ValueError, OSError):
            self.end_job()
            self._open()
        sys.stdin, sys.stdout, sys.stderr = self._stdin, self._stdout, self._stderr
        if native and (ctypes := sys.modules.get("ctypes")):
            ctypes.pythonapi.fflush(None)

    def end_job(self) -> None:
        """Put back the descriptors that a step closed or pointed elsewhere."""
        for number, copy in enumerate(self._copies, 1):
            os.dup2(copy, number)

    def moved(self) -> None:
        """The standard descriptors lead somewhere else from now on."""
        for number, copy in enumerate(self._copies, 1):
            os.dup2(number, copy, inheritable=False)

    def _open(self) -> None:
        self._raws = _Tagged(1, "w", closefd=False), _Tagged(2, "w", closefd=False)
        self._stdout, self._stderr = (
            io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "backslashreplace", line_buffering=True)
            for raw in self._raws
        )
        sys.stdin, sys.stdout, sys.stderr = self._stdin, self._stdout, self._stderr


class _Tagged(io.FileIO):
    """An output pipe that sends the running key's row ahead of that key's first write.

    Its `write` is Python code only until the tag is out, since an interrupt in there would repeat a line.
    """

    def tag(self, row: int | None) -> None:
        if row is None:
            vars(self).pop("write", None)
        else:
            self._row = row
            self.write = self._write_tag  # type: ignore[method-assign]

    def _write_tag(self, data: object, /) -> int:
        del self.write
        os.write(self.fileno(), b"%b%d\0" % (TAG, self._row))
        # None of the data is written, so the buffer above tries again.
        return 0


class _PromptedInput(io.StringIO):
    """A standard input that asks the user of the command for each line."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        if self._channel.descriptor < 0:
            return ""
        sys.stdout.flush()
        self._channel.send((PROMPT,))
        return str(self._channel.receive()[0])
