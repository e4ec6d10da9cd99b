"""A temporary file that a thread hashes and writes while the serializer goes on encoding."""

import os
from contextlib import suppress
from queue import Queue
from threading import Thread

from barca_core.model.digests import LENGTH, new_hasher

_WAITING = 8


class Spill:
    """The temporary file of a large artifact, with the thread that writes it."""

    def __init__(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)
        self.path = os.path.join(folder, f"{os.getpid()}-{os.urandom(8).hex()}.tmp")
        self._file = open(self.path, "xb")  # noqa: SIM115
        self._hasher = new_hasher()
        self._fault: Exception | None = None
        self._queue: Queue[list[bytes] | None] = Queue(_WAITING)
        self._thread = Thread(target=self._drain, name="barca-spill", daemon=True)
        self._thread.start()

    def add(self, pieces: list[bytes]) -> None:
        if self._fault:
            raise self._fault
        self._queue.put(pieces)

    def finish(self) -> str:
        """The file's digest."""
        self._stop()
        if self._fault:
            raise self._fault
        self._file.close()
        return self._hasher.hexdigest()[:LENGTH]

    def discard(self) -> None:
        self._stop()
        with suppress(OSError):
            self._file.close()
        with suppress(FileNotFoundError):
            os.unlink(self.path)

    def _stop(self) -> None:
        if self._thread.is_alive():
            self._queue.put(None)
            self._thread.join()

    def _drain(self) -> None:
        while (pieces := self._queue.get()) is not None:
            try:
                # Few large calls, as each has to win the interpreter's lock back.
                chunk = b"".join(pieces)
                self._hasher.update(chunk)
                self._file.write(chunk)
            except Exception as error:
                self._fault = error
