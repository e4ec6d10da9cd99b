"""What a proxy and its task say to each other: lists of (kind, data), through two of Dask's queues."""

import os
import select

# Both ways, bytes of the worker's channel.
CHANNEL = "channel"
# From the task. STARTED comes first, and ENDED last with the exit status.
STARTED, STDOUT, STDERR, ENDED = "started", "stdout", "stderr", "ended"
# From the relay. A task that hears no BEAT for a while takes the command for dead.
INTERRUPT, KILL, BEAT = "interrupt", "kill", "beat"
BEAT_SECONDS = 2
SILENCE_SECONDS = 30

_MOST_BYTES = 4 << 20

Frames = list[tuple[str, bytes | int | None]]


def readable(descriptors: list[int], seconds: float | None) -> list[int]:
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(None if seconds is None else seconds * 1000)]


def drain(descriptor: int) -> tuple[bytes, bool]:
    """What can be read without waiting, and whether that was the end."""
    data = bytearray()
    while len(data) < _MOST_BYTES and readable([descriptor], 0):
        try:
            more = os.read(descriptor, 1 << 16)
        except ConnectionError:
            more = b""
        if not more:
            return bytes(data), True
        data += more
    return bytes(data), False


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]
