"""A temporary file that threads hash and write while the serializer goes on encoding."""

import os
from collections.abc import Callable
from contextlib import suppress
from queue import Queue
from threading import Thread

from barca_core.model.digests import LENGTH, new_hasher

_WAITING = 8


class Spill:
    """The temporary file of a large artifact, with a thread that writes it and one that hashes it."""

    def __init__(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)
        self.path = os.path.join(folder, f"{os.getpid()}-{os.urandom(8).hex()}.tmp")
        self._file = open(self.path, "xb")  # noqa: SIM115
        self._hasher = new_hasher()
        self._fault: Exception | None = None
        self._queues: list[Queue[bytes | None]] = [Queue(_WAITING), Queue(_WAITING)]
        jobs = zip(self._queues, (self._hasher.update, self._file.write), strict=True)
        self._threads = [Thread(target=self._drain, args=job, name="barca-spill", daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def add(self, pieces: list[bytes]) -> None:
        if self._fault:
            raise self._fault
        # Few large calls, as each has to win the interpreter's lock back.
        chunk = b"".join(pieces)
        for queue in self._queues:
            queue.put(chunk)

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
        for queue, thread in zip(self._queues, self._threads, strict=True):
            if thread.is_alive():
                queue.put(None)
                thread.join()

    def _drain(self, queue: "Queue[bytes | None]", take: Callable[[bytes], object]) -> None:
        while (chunk := queue.get()) is not None:
            try:
                take(chunk)
            except Exception as error:
                self._fault = error
