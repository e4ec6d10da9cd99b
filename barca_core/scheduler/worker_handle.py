"""One worker, with the job that it is doing."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress

from barca_core.host.interfaces import Worker
from barca_core.metadata.locks import Lock
from barca_core.model.messages import Channel, Watch
from barca_core.model.packing import pack
from barca_core.scheduler.jobs import Job
from barca_core.scheduler.output import Output
from barca_core.scheduler.run_log import RunLog
from barca_core.worker.process import LocalWorker

# A worker that is done sooner is spared the cost of an orphan reaper.
_UNGUARDED_SECONDS = 0.015


class WorkerHandle:
    """The pool's end of one worker: its channel, its output, and the job that it is doing."""

    def __init__(self, process: Worker, log: RunLog | None, mask: Callable[[str], str], *, on_outpost: bool) -> None:
        self.process = process
        self.on_outpost = on_outpost
        self.channel = Channel(process.channel)
        self.outputs = [Output(getattr(process, name), name, self._step_of, log, mask) for name in ("stdout", "stderr")]
        self.job: Job | None = None
        self.lock: Lock | None = None
        self.deadline: float | None = None
        self.leaving = False
        # The modules with outside effects that it may have imported.
        self.effects: set[str] = set()
        self.watch = Watch.NONE
        # The only node whose steps it can still run, if one has changed it for good.
        self.only_node = ""
        # The nodes that it may be keeping a process for, and whether each may have more jobs.
        self.nodes: dict[str, bool] = {}
        self._guard_at: float | None = time.monotonic() + _UNGUARDED_SECONDS
        self._last_step = "barca"

    @property
    def working(self) -> bool:
        """A step that waits for its branches gives up its place, or a small pool would deadlock."""
        return self.job is not None and not self.job.branches

    def guard(self) -> float:
        """Give the worker an orphan reaper if that is due. Returns the seconds until it will be."""
        if self._guard_at and self.job and isinstance(self.process, LocalWorker):
            if (left := self._guard_at - time.monotonic()) > 0:
                return left
            self._guard_at = None
            self.process.guard()
        return float("inf")

    def send(self, message: object) -> None:
        self.send_packed(pack(message))

    def send_packed(self, packed: bytes) -> None:
        # A dead worker is noticed when its channel is next read.
        with suppress(ConnectionError):
            self.channel.send_packed(packed)

    def end_job(self) -> Job | None:
        for output in self.outputs:
            output.end_job()
        job, self.job, self.deadline = self.job, None, None
        if job:
            self._last_step = job.name
        return job

    def cause_of_death(self) -> str:
        status = self.process.poll()
        if status is None:
            return "its worker was lost"
        if status >= 0:
            return f"its process exited with status {status} (os._exit, or exit in native code)"
        if -status == signal.SIGKILL:
            return "its process was killed (SIGKILL), most likely for lack of memory"
        name = signal.Signals(-status).name if -status in signal.Signals.__members__.values() else f"signal {-status}"
        return f"its process crashed: {signal.strsignal(-status)} ({name})"

    def _step_of(self, row: int | None) -> str:
        return self.job.step_of(row) if self.job else self._last_step
