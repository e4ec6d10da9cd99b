"""Threads for requests. Those of `concurrent.futures` would hold up the end of a command while a request hangs."""

import time
from collections import deque
from collections.abc import Callable
from threading import Event, Lock, Thread
from typing import Any


class Future:
    """A request that has been submitted, and in time its value."""

    def __init__(self, pool: "ThreadPool", call: Callable[[], Any], limit: float) -> None:
        self._pool = pool
        self.call = call
        self.limit = limit
        self.done = Event()
        # None if it failed or never ran.
        self.value: Any = None

    @property
    def is_open(self) -> bool:
        """Whether it may still get a value."""
        return not self.done.is_set() and not self._pool.error


class ThreadPool:
    """Runs requests in daemon threads.

    The first request that fails or overruns closes the pool, so a broken remote is waited for only once.
    """

    def __init__(self, count: int) -> None:
        self.error: Exception | None = None
        self._free = count
        self._lock = Lock()
        self._waiting: deque[Future] = deque()
        self._started: dict[Future, float] = {}

    def submit(self, call: Callable[[], Any], limit: float) -> Future:
        future = Future(self, call, limit)
        with self._lock:
            self._waiting.append(future)
            if self._free:
                self._free -= 1
                Thread(target=self._work, daemon=True).start()
        return future

    def close_if_overrun(self) -> None:
        with self._lock:
            for future, started in self._started.items():
                if time.monotonic() - started > future.limit:
                    self.close(TimeoutError(f"a request took more than {future.limit:g} s"))

    def close(self, error: Exception) -> None:
        self.error = self.error or error

    def _work(self) -> None:
        while future := self._take():
            try:
                future.value = future.call()
            except Exception as error:
                self.close(error)
            with self._lock:
                del self._started[future]
            future.done.set()

    def _take(self) -> Future | None:
        with self._lock:
            if self.error or not self._waiting:
                self._free += 1
                return None
            future = self._waiting.popleft()
            self._started[future] = time.monotonic()
            return future
