"""One run's events, as the frames of a stream of server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from barca_core.model.events import Event
from barca_core.service.units import precise_timestamp

# Of one run's `log` events.
_MOST_LOG_BYTES = 40_000_000
_KEEP_ALIVE_SECONDS = 10
_FRAMES_AT_ONCE = 100


def frame(event: Event) -> bytes:
    return b"data: %b\n\n" % json.dumps(event).encode()


def last_frame(run_id: str, outcome: dict[str, Any]) -> bytes:
    return frame({"type": "run_finished", "run_id": run_id, "ok": outcome["status"] == "success", "outcome": outcome})


class Feed:
    """One thread adds to it, and any number of streams read it from the start."""

    def __init__(self) -> None:
        self.frames: list[bytes] = []
        self._closed = False
        self._log_bytes = 0
        self._progress: Event | None = None
        self._sleepers: list[Callable[[], object]] = []

    def add(self, event: Event) -> None:
        if event["type"] == "output":
            if self._log_bytes <= _MOST_LOG_BYTES:
                self._add_lines(event)
        elif event != self._progress:
            self._progress = event if event["type"] == "progress" else self._progress
            self.frames.append(frame(event))
        self._wake()

    def close(self, last: bytes | None = None) -> None:
        self.frames += [last] if last else []
        self._closed = True
        self._wake()

    async def stream(self) -> AsyncIterator[bytes]:
        loop, news = asyncio.get_running_loop(), asyncio.Event()
        sent = 0

        def wake() -> None:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(news.set)

        while True:
            news.clear()
            if wake not in self._sleepers:
                self._sleepers.append(wake)
            closed = self._closed
            if frames := self.frames[sent : sent + _FRAMES_AT_ONCE]:
                sent += len(frames)
                yield b"".join(frames)
            elif closed:
                return
            else:
                try:
                    await asyncio.wait_for(news.wait(), _KEEP_ALIVE_SECONDS)
                except TimeoutError:
                    yield b":\n\n"

    def _add_lines(self, event: Event) -> None:
        entry = {"type": "log", "run_id": event["run_id"], "node_id": event["node_id"], "stream": event["stream"]}
        entry["ts"] = precise_timestamp(event["at"])
        frames = b"".join(frame({**entry, "line": line}) for line in event["text"].split("\n"))
        self._log_bytes += len(frames)
        if self._log_bytes > _MOST_LOG_BYTES:
            frames += frame({**entry, "line": f"[barca streams no more of this; see `barca logs {event['run_id']}`]"})
        self.frames.append(frames)

    def _wake(self) -> None:
        while self._sleepers:
            self._sleepers.pop()()
