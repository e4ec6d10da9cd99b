"""Writes the small artifacts of tiny steps in groups.

Creating a file pushes a step's code out of the processor's caches, so doing it between every two steps slows them by a
fifth. Each outcome carries its bytes meanwhile, and the coordinator writes those of a worker that dies or is held up.
"""

from barca_core.model.messages import WRITTEN, Channel
from barca_core.values.artifact_io import ArtifactIO, StagedArtifact

_MOST_FILES = 32
_MOST_BYTES = 4096


class WriteBehind:
    """The artifacts whose outcomes a worker has sent, and whose files it has yet to write."""

    def __init__(self, artifact_io: ArtifactIO, channel: Channel) -> None:
        self._artifact_io, self._channel = artifact_io, channel
        # By name.
        self.waiting: dict[str, bytes] = {}

    def store(self, staged: StagedArtifact, name: str, *, may_wait: bool) -> bytes:
        """Returns the bytes if their file is put off. The step's outcome must be sent before any other is stored."""
        waits = may_wait and 0 < len(staged.data) <= _MOST_BYTES
        if self.waiting and (not waits or len(self.waiting) == _MOST_FILES):
            self.flush()
        if not waits:
            staged.keep(name)
            return b""
        self.waiting[name] = staged.data
        return staged.data

    def flush(self) -> None:
        if self.waiting:
            write = self._artifact_io.write_small
            for name, data in self.waiting.items():
                write(name, data)
            self.waiting.clear()
            self._channel.send_with_next((WRITTEN,))

    def end_job(self) -> None:
        """What can't be written is left to the coordinator, which then says what is wrong with the disk."""
        try:
            self.flush()
        except OSError:
            self.waiting.clear()
