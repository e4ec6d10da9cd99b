"""Runs requests in threads that never hold up the end of a command, however long a request hangs."""

import time
from collections import deque
from collections.abc import Callable
from threading import Event, Lock, Thread
from typing import Any


class Task:
    def __init__(self, call: Callable[[], Any], limit: float) -> None:
        self.call = call
        self.limit = limit
        self.done = Event()
        # None if it failed or never ran.
        self.value: Any = None


class Lanes:
    """The first request that fails or overruns closes them, so a broken remote is waited for only once."""

    def __init__(self, count: int) -> None:
        self.error: Exception | None = None
        self._free = count
        self._lock = Lock()
        self._waiting: deque[Task] = deque()
        self._started: dict[Task, float] = {}

    def submit(self, call: Callable[[], Any], limit: float) -> Task:
        task = Task(call, limit)
        with self._lock:
            self._waiting.append(task)
            if self._free:
                self._free -= 1
                Thread(target=self._work, daemon=True).start()
        return task

    def check(self) -> Exception | None:
        with self._lock:
            for task, started in self._started.items():
                if time.monotonic() - started > task.limit:
                    self.close(TimeoutError(f"a request took more than {task.limit:g} s"))
        return self.error

    def close(self, error: Exception) -> None:
        self.error = self.error or error

    def _work(self) -> None:
        while task := self._take():
            try:
                task.value = task.call()
            except Exception as error:
                self.close(error)
            with self._lock:
                del self._started[task]
            task.done.set()

    def _take(self) -> Task | None:
        with self._lock:
            if self.error or not self._waiting:
                self._free += 1
                return None
            task = self._waiting.popleft()
            self._started[task] = time.monotonic()
            return task
