"""The Dask task behind a proxy: it keeps one of barca's workers, and passes on what is said to it and by it."""

import time
from contextlib import ExitStack, closing, suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

from distributed import Client, Queue, get_worker, secede

from barca_core.plugin import Launch, Worker
from barca_core.worker.outpost import Outpost
from barca_core.worker.process import LocalWorker
from barca_dask import wire

_EXIT_SECONDS = 1


def run_worker(requests: str, replies: str, launch: tuple[str, dict[str, str]] | None) -> None:
    host: Any = get_worker()
    # A step that waits for its branches keeps its task, so tasks that held threads could leave the branches none.
    secede()
    with ExitStack() as stack:
        client = stack.enter_context(
            closing(Client(host.scheduler.address, security=host.security, set_as_default=False))
        )
        queues = [stack.enter_context(closing(Queue(name, client))) for name in (requests, replies)]
        worker = LocalWorker(Launch(*launch, may_fork=False)) if launch else Outpost(host.local_directory)
        _WorkerTask(worker, *queues).run()


class _WorkerTask:
    """The cluster's end of a `WorkerProxy`, beside the worker's process."""

    def __init__(self, worker: Worker, requests: Any, replies: Any) -> None:
        self._worker = worker
        self._requests = requests
        self._replies = replies
        self._heard = time.monotonic()
        self._over = False
        # Apart from the requests, so that a worker that does not read can still be killed.
        self._unwritten: SimpleQueue[tuple[str, Any]] = SimpleQueue()

    def run(self) -> None:
        worker, status = self._worker, None
        threads = [Thread(target=target, daemon=True) for target in (self._take_requests, self._write)]
        for thread in threads:
            thread.start()
        try:
            self._replies.put([(wire.STARTED, None)])
            self._pass_on()
            deadline = time.monotonic() + _EXIT_SECONDS
            while (status := worker.poll()) is None and time.monotonic() < deadline:
                time.sleep(0.002)
        finally:
            self._over = True
            worker.kill()
            self._unwritten.put((wire.ENDED, None))
            threads[1].join(_EXIT_SECONDS)
            worker.close()
        self._replies.put([(wire.ENDED, status)])
        self._requests.put([])
        threads[0].join(_EXIT_SECONDS)

    def _pass_on(self) -> None:
        worker, closed = self._worker, False
        outputs = {worker.stdout: wire.STDOUT, worker.stderr: wire.STDERR}
        while not closed and time.monotonic() - self._heard < wire.SILENCE_SECONDS:
            wire.readable([worker.channel, *outputs], 1)
            # Read first and sent last: what a step printed reaches the scheduler before the news that it has ended.
            said, closed = wire.drain(worker.channel)
            frames: wire.Frames = []
            for descriptor, kind in list(outputs.items()):
                data, ended = wire.drain(descriptor)
                if data:
                    frames.append((kind, data))
                if ended:
                    del outputs[descriptor]
            if said:
                frames.append((wire.CHANNEL, said))
            if frames:
                self._replies.put(frames)

    def _take_requests(self) -> None:
        with suppress(Exception):
            while not self._over:
                for kind, data in self._requests.get():
                    self._heard = time.monotonic()
                    if kind != wire.KILL:
                        self._unwritten.put((kind, data))
                    elif not self._over:
                        self._worker.kill()
        self._heard = float("-inf")

    def _write(self) -> None:
        for kind, data in iter(self._unwritten.get, (wire.ENDED, None)):
            if kind == wire.INTERRUPT:
                self._worker.interrupt()
            elif kind == wire.CHANNEL:
                with suppress(OSError):
                    wire.write_all(self._worker.channel, data)
