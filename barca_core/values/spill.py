"""A temporary file that threads hash and write while the serializer goes on encoding."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Queue
from threading import Thread

from barca_core.model.digests import LENGTH, new_hasher

_WAITING = 8
_MOVED_BYTES, _CUT_BYTES = 2 << 20, 16 << 20


class Spill:
    """The temporary file of a large artifact, with a thread that writes it and one that hashes it."""

    def __init__(self, folder: str, readers: Sequence[Callable[[bytes], object]] = ()) -> None:
        """Each of the `readers` is given all the bytes too, in a thread of its own."""
        os.makedirs(folder, exist_ok=True)
        self.path = os.path.join(folder, f"{os.getpid()}-{os.urandom(8).hex()}.tmp")
        self._file = open(self.path, "xb+")  # noqa: SIM115
        self._hasher = new_hasher()
        self._fault: Exception | None = None
        takers = (self._file.write, self._hasher.update, *readers)
        self._queues: list[Queue[bytes | None]] = [Queue(_WAITING) for _ in takers]
        jobs = zip(self._queues, takers, strict=True)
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

    def move_in(self, source: int, size: int) -> None:
        """Add the content of a file that nothing else has open, and leave that empty. On Linux only.

        It is moved from its end and cut short on the way, so that its room on the disk and in the page cache is used
        again at once. Meanwhile it is hashed from its start, in whichever of the two files that part then is.
        """
        writer, *others = self._queues
        writer.join()
        self._file.flush()
        target, offset, starts = self._file.fileno(), self._file.tell(), range(0, size, _MOVED_BYTES)
        for front, back in zip(starts, reversed(starts), strict=True):
            os.lseek(target, offset + (position := back), os.SEEK_SET)
            while sent := os.sendfile(target, source, position, back + _MOVED_BYTES - position):
                position += sent
            if not back % _CUT_BYTES:
                os.ftruncate(source, back)
            length = min(_MOVED_BYTES, size - front)
            chunk = os.pread(source, length, front) if front < back else os.pread(target, length, offset + front)
            for queue in others:
                queue.put(chunk)
        self._file.seek(0, os.SEEK_END)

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
            queue.task_done()
