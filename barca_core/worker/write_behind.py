"""Writes the small artifacts of tiny steps in groups.

Creating a file pushes a step's code out of the processor's caches, so doing it between every two steps slows them by a
fifth. Each outcome carries its bytes meanwhile, and the coordinator writes those of a worker that dies or is held up.
"""

from barca_core.model.messages import LONGEST_HOLD, WRITTEN, Channel
from barca_core.plugin.unmocked import time
from barca_core.values.artifact_io import ArtifactIO, StagedArtifact

_MOST_FILES = 32
_MOST_BYTES = 4096
# A group is written when it is this old, and is left to the coordinator when it is twice that.
_SECONDS = LONGEST_HOLD / 4


class WriteBehind:
    """The artifacts whose outcomes a worker has sent, and whose files it has yet to write."""

    def __init__(self, artifact_io: ArtifactIO, channel: Channel) -> None:
        self._artifact_io, self._channel = artifact_io, channel
        # By name.
        self.waiting: dict[str, bytes] = {}
        self._since = 0.0

    def store(self, staged: StagedArtifact, name: str, *, may_wait: bool) -> bytes:
        """Returns the bytes if their file is put off. The step's outcome must be sent before any other is stored."""
        waits, now = may_wait and 0 < len(staged.data) <= _MOST_BYTES, time.monotonic()
        if self.waiting and (not waits or len(self.waiting) == _MOST_FILES or now > self._since + _SECONDS):
            self.flush()
        if not waits:
            staged.keep(name)
            return b""
        if not self.waiting:
            self._since = now
        self.waiting[name] = staged.data
        return staged.data

    def flush(self) -> bool:
        """False if the files are left to the coordinator."""
        if not self.waiting:
            return True
        # Once the coordinator has written a file, another command may replace it.
        is_written = time.monotonic() < self._since + 2 * _SECONDS and self._write()
        self.waiting.clear()
        self._channel.send_with_next((WRITTEN, is_written))
        return is_written

    def _write(self) -> bool:
        write = self._artifact_io.write_small
        try:
            for name, data in self.waiting.items():
                write(name, data)
        except OSError:
            # The coordinator tries too, and then says what is wrong with the disk.
            return False
        return True
