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


class EventStream:
    """The events of a run that has not ended. One thread adds them, and any number of clients read from the start."""

    def __init__(self) -> None:
        self.frames: list[bytes] = []
        self._closed = False
        self._last = b""
        self._log_bytes = 0
        self._progress: Event | None = None
        # Only the latest is kept, so a bar takes no more memory as it goes on, and a slow reader skips states.
        self._unfinished = b""
        self._waiting_readers: list[Callable[[], object]] = []

    def add(self, event: Event) -> None:
        if event["type"] == "output":
            if self._log_bytes <= _MOST_LOG_BYTES:
                self._add_lines(event)
        elif event["type"] == "unfinished_output":
            lines = [{**_source(line), "line": line["text"]} for line in event["lines"]]
            self._unfinished = frame({"type": "unfinished_log", "run_id": event["run_id"], "lines": lines})
        elif event != self._progress:
            self._progress = event if event["type"] == "progress" else self._progress
            self.frames.append(frame(event))
        self._wake()

    def close(self, last: bytes = b"") -> None:
        self._last, self._closed = last, True
        self._wake()

    async def read(self) -> AsyncIterator[bytes]:
        loop, news = asyncio.get_running_loop(), asyncio.Event()
        sent, unfinished = 0, b""

        def wake() -> None:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(news.set)

        while True:
            news.clear()
            if wake not in self._waiting_readers:
                self._waiting_readers.append(wake)
            closed = self._closed
            frames = self.frames[sent : sent + _FRAMES_AT_ONCE]
            sent += len(frames)
            if unfinished != self._unfinished and len(frames) < _FRAMES_AT_ONCE and (unfinished or not closed):
                frames.append(unfinished := self._unfinished)
            if frames:
                yield b"".join(frames)
            elif closed:
                yield self._last
                return
            else:
                try:
                    await asyncio.wait_for(news.wait(), _KEEP_ALIVE_SECONDS)
                except TimeoutError:
                    yield b":\n\n"

    def _add_lines(self, event: Event) -> None:
        entry = {"type": "log", "run_id": event["run_id"], **_source(event)}
        frames = b"".join(frame({**entry, "line": line}) for line in event["text"].split("\n"))
        self._log_bytes += len(frames)
        if self._log_bytes > _MOST_LOG_BYTES:
            frames += frame({**entry, "line": f"[barca streams no more of this; see `barca logs {event['run_id']}`]"})
        self.frames.append(frames)

    def _wake(self) -> None:
        while self._waiting_readers:
            self._waiting_readers.pop()()


def _source(output: Event) -> dict[str, Any]:
    return {"node_id": output["node_id"], "stream": output["stream"], "ts": precise_timestamp(output["at"])}
