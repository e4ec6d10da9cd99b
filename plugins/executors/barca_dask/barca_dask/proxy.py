"""A worker on the cluster, as the scheduler sees it: three local descriptors."""

import os
import socket
import time
from contextlib import suppress
from threading import Event, Lock, Thread
from typing import Any

from distributed import Queue

from barca_core.plugin import Launch
from barca_dask import wire
from barca_dask.link import SchedulerLink

# Dask is sent no function of ours, since the scheduler would have to import it.
_TASK = "__import__('barca_dask.worker_task').worker_task.run_worker(*arguments)"
_KILL_SECONDS = 5


class WorkerProxy:
    """A `Worker` whose process is on the cluster. It relays the three streams through Dask's queues."""

    def __init__(self, client: Any, link: SchedulerLink, address: str, launch: Launch | None, ending: Lock) -> None:
        """`ending` is held while the relays of a lost Dask worker are ended."""
        name = f"barca-{os.urandom(8).hex()}"
        self.address = address
        self._ending = ending
        self._link = link
        self._out: Any = Queue(f"{name}-out", client)
        self._in: Any = Queue(f"{name}-in", client)
        arguments = self._out.name, self._in.name, launch and (launch.root, dict(launch.environ))
        self._task = client.submit(eval, _TASK, {"arguments": arguments}, key=name, workers=[address])
        theirs, self._socket = socket.socketpair()
        self.channel = theirs.detach()
        (self.stdout, stdout), (self.stderr, stderr) = os.pipe(), os.pipe()
        self._ends = {wire.CHANNEL: self._socket.fileno(), wire.STDOUT: stdout, wire.STDERR: stderr}
        self._status: int | None = None
        self._ended = Event()
        self._sending = Lock()
        self._beaten = time.monotonic()
        self._sender = Thread(target=self._send_all, daemon=True)
        self._sender.start()
        Thread(target=self._receive_all, daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    def interrupt(self) -> None:
        self._send(wire.INTERRUPT)

    def kill(self) -> None:
        self._send(wire.KILL)

    def poll(self) -> int | None:
        if self._status is None and self.ended:
            # Without a scheduler no step can go on, so that is the command's error and not this step's.
            self._link.report_loss()
        return self._status

    def close(self) -> None:
        self.kill()
        for descriptor in (self.channel, self.stdout, self.stderr):
            os.close(descriptor)
        # A step that is tried again must not meet its earlier attempt.
        self._ended.wait(_KILL_SECONDS)
        with self._ending:
            self.end()
        with suppress(Exception):
            self._in.put([(wire.ENDED, None)])
            self._task.release()
            self._out.close()

    def beat(self) -> None:
        if time.monotonic() - self._beaten > wire.BEAT_SECONDS:
            self._beaten = time.monotonic()
            self._send(wire.BEAT)

    def has_failed(self) -> bool:
        return self._task.status in ("error", "cancelled")

    def end(self) -> None:
        """The scheduler then reads the end of the channel."""
        self._ended.set()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _send(self, *kinds: str) -> bool:
        """What the scheduler has written goes first. Returns whether it may write more."""
        with self._sending:
            if self.ended:
                return False
            data, closed = wire.drain(self._socket.fileno())
            frames: wire.Frames = [(wire.CHANNEL, data)] if data else []
            frames += [(kind, None) for kind in kinds]
            try:
                if frames:
                    self._out.put(frames)
            except Exception as error:
                self._fail(error)
            return not closed

    def _fail(self, error: Exception) -> None:
        """The queues are on the scheduler, so one that can't be reached says nothing about the worker."""
        if isinstance(error, OSError) and not self.ended:
            self._link.lose()
        self.end()

    def _send_all(self) -> None:
        while wire.readable([self._socket.fileno()], None) and self._send():
            pass

    def _receive_all(self) -> None:
        starts = 0
        try:
            while not self.ended:
                for kind, data in self._in.get():
                    starts += kind == wire.STARTED
                    # Dask runs a lost task again, but what its worker was doing is gone.
                    if kind == wire.ENDED or starts > 1:
                        self._status = data
                        self.end()
                    elif kind in self._ends:
                        with suppress(ConnectionError):
                            wire.write_all(self._ends[kind], data)
        except Exception as error:
            self._fail(error)
        self.end()
        self._sender.join()
        with self._sending:
            self._socket.close()
        os.close(self._ends[wire.STDOUT])
        os.close(self._ends[wire.STDERR])
        with suppress(Exception):
            self._in.close()
