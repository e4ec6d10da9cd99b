"""The file that a serializer writes to: memory while it is small, and then a temporary file."""

import io
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from barca_core.model.digests import digest

if TYPE_CHECKING:
    from barca_core.values.spill import Spill

# Artifacts up to this size are written and read in one piece.
SMALL = 1 << 20
_LONG_PIECE = 1 << 19


class Spool(io.BufferedIOBase):
    """A write-only file that digests what it is given, and keeps it in memory until it grows large."""

    data = b""
    path = ""
    size = 0
    # Kept because native writers turn an OSError into one of their own, or into text.
    fault: OSError | None = None
    _spill: "Spill | None" = None
    _spilled = 0

    def __init__(self, scratch: str, readers: Sequence[Callable[[bytes], object]] = ()) -> None:
        """Each of the `readers` has been given all the bytes by the time `finish` returns."""
        self._scratch = scratch
        self._readers = readers
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, data: Any) -> int:
        if type(data) is not bytes:
            return self._write_copy(memoryview(data))
        # Joining a long piece to others would copy it.
        is_alone = len(data) > (_LONG_PIECE if self._spill else SMALL)
        if is_alone and self._pieces:
            self._hand_over()
        self._pieces.append(data)
        self.size += len(data)
        if is_alone or self.size - self._spilled > SMALL:
            self._hand_over()
        return len(data)

    def move_in(self, source: int, size: int) -> None:
        """As `Spill.move_in`."""
        self._hand_over().move_in(source, size)
        self.size = self._spilled = self.size + size

    def finish(self) -> str:
        """The digest. The bytes are now at `path` or, if that is empty, in `data`."""
        if self.fault:
            raise self.fault
        if self._spill:
            return self._hand_over().finish()
        self.data = b"".join(self._pieces)
        for read in self._readers:
            read(self.data)
        return digest(self.data)

    def discard(self) -> None:
        if self._spill:
            self._spill.discard()

    def _write_copy(self, view: memoryview) -> int:
        """The caller may reuse its buffer at once."""
        if not view.c_contiguous or not view.nbytes:
            return self.write(view.tobytes())
        flat = view.cast("B")
        return sum(self.write(flat[start : start + SMALL].tobytes()) for start in range(0, len(flat), SMALL))

    def _hand_over(self) -> "Spill":
        from barca_core.values.spill import Spill

        pieces, self._pieces, self._spilled = self._pieces, [], self.size
        try:
            self._spill = self._spill or Spill(self._scratch, self._readers)
            self.path = self._spill.path
            self._spill.add(pieces)
        except OSError as error:
            self.fault = error
            raise
        return self._spill
