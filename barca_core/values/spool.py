"""The file that a serializer writes to: memory while it is small, then a temporary file that is hashed as it grows."""

import io
import os
from contextlib import suppress
from typing import Any, BinaryIO

from barca_core.model.digests import LENGTH, new_hasher

# Artifacts up to this size are written and read in one piece.
SMALL = 1 << 20


class Spool(io.BufferedIOBase):
    path = ""
    size = 0
    # Native writers turn an OSError into one of their own, or into text.
    fault: OSError | None = None

    def __init__(self, scratch: str) -> None:
        self.data = b""
        self._scratch = scratch
        self._pieces: list[bytes] = []
        self._file: BinaryIO | None = None
        self._hasher = new_hasher()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, data: Any) -> int:
        if type(data) is not bytes:
            view = memoryview(data)
            data = view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()
        self.size += len(data)
        self._hasher.update(data)
        if self.size <= SMALL:
            self._pieces.append(bytes(data))
            return len(data)
        try:
            return (self._file or self._spill()).write(data)
        except OSError as error:
            self.fault = error
            raise

    def finish(self) -> str:
        """The digest. The bytes are now at `path` or, if that is empty, in `data`."""
        if self._file:
            self._file.close()
        else:
            self.data = b"".join(self._pieces)
        return self._hasher.hexdigest()[:LENGTH]

    def discard(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
            with suppress(FileNotFoundError):
                os.unlink(self.path)

    def _spill(self) -> BinaryIO:
        os.makedirs(self._scratch, exist_ok=True)
        self.path = os.path.join(self._scratch, f"{os.getpid()}-{os.urandom(8).hex()}.tmp")
        self._file = open(self.path, "xb", buffering=1 << 16)  # noqa: SIM115
        self._file.writelines(self._pieces)
        self._pieces.clear()
        return self._file
