"""One worker, with the job that it is doing."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress

from barca_core.host.interfaces import Worker
from barca_core.metadata.locks import Lock
from barca_core.model.messages import IMPORTING_ACTIONS, Channel, KernelWatch, Outcome
from barca_core.model.nodes import Node
from barca_core.model.packing import pack
from barca_core.scheduler.bundles import Bundle
from barca_core.scheduler.jobs import Job
from barca_core.scheduler.output import Output
from barca_core.scheduler.run_log import RunLog
from barca_core.scheduler.steps import FollowingStep
from barca_core.worker.process import CopiedWorker, LocalWorker

_HeldEvent = tuple[Job, Outcome | None]


class WorkerHandle:
    """The pool's end of one worker: its channel, its output, and the job that it is doing."""

    def __init__(self, process: Worker, log: RunLog | None, mask: Callable[[str], str], *, on_outpost: bool) -> None:
        self.on_outpost = on_outpost
        self._log, self._mask = log, mask
        self.attach(process)
        # What it is to be sent once it has started. A copy may be long in coming, and reads nothing until then.
        self.unsent: list[bytes] | None = [] if isinstance(process, CopiedWorker) else None
        self.job: Job | None = None
        self.bundle: Bundle | None = None
        # The events from the first outcome whose artifact it has yet to write, and when that one came.
        self.held: list[_HeldEvent] = []
        self.held_since = 0.0
        self.lock: Lock | None = None
        self.deadline: float | None = None
        self.leaving = False
        # The modules with outside effects that it may have imported.
        self.effects: set[str] = set()
        self.watch = KernelWatch.NONE
        # The modules and the libraries that it has been given to import, and those that came with its job.
        self.modules: set[str] = set()
        self.libraries: frozenset[str] = frozenset()
        self.new_module = ""
        self.new_libraries: frozenset[str] = frozenset()
        # The only node whose steps it can still run, if one has changed it for good.
        self.only_node = ""
        # The nodes that it may be keeping a process for, and whether each may have more jobs.
        self.nodes: dict[str, bool] = {}
        self._last_step = "barca"

    @property
    def working(self) -> bool:
        """A step that waits for its branches gives up its place, or a small pool would deadlock."""
        return self.job is not None and not self.job.branches

    def attach(self, process: Worker) -> None:
        self.process, self.channel = process, Channel(process.channel)
        self.outputs = [
            Output(getattr(process, name), name, self._step_of, self._log, self._mask) for name in ("stdout", "stderr")
        ]

    def can_run(self, node: Node) -> bool:
        """What an import did to a worker can't be undone, and is in the hash only of the steps that ask for it."""
        return self.effects.issubset(node.effects) and not self.watch & KernelWatch.barring(node)

    def is_ready_for(self, node: Node) -> bool:
        """Whether it has this machine's clock, and could run the node's step with no import and stay as it is."""
        is_imported = node.module in self.modules and self.effects.issuperset(node.effects)
        return is_imported and self.can_run(node) and isinstance(self.process, LocalWorker)

    def will_import(self, node: Node, libraries: frozenset[str]) -> None:
        """It has just been given a job of the node."""
        self.effects.update(node.effects)
        if node.module not in self.modules and self.job and self.job.request[0] in IMPORTING_ACTIONS:
            self.modules.add(node.module)
            self.new_module, self.new_libraries = node.module, libraries - self.libraries
            self.libraries |= libraries

    def send(self, message: object) -> None:
        self.send_packed(pack(message))

    def send_packed(self, packed: bytes) -> None:
        if self.unsent is not None:
            self.unsent.append(packed)
            return
        # A dead worker is noticed when its channel is next read.
        with suppress(ConnectionError):
            self.channel.send_packed(packed)

    def go_on(self, job: Job, cache_key: str) -> Job | None:
        """The job's step has succeeded, and the worker has gone on to this one, unless that was taken back."""
        if self.bundle and not self.bundle.waiting:
            return None
        # All that the later steps print is tagged.
        for output in () if job.place else self.outputs:
            output.drain()
        self.job = self.bundle.waiting.popleft() if self.bundle else FollowingStep(job.line, job.place + 1, cache_key)
        return self.job

    def holding(self) -> list[_HeldEvent]:
        """`held`, which is about to be added to."""
        if not self.held:
            self.held_since = time.monotonic()
        return self.held

    def take_held(self) -> list[_HeldEvent]:
        held, self.held = self.held, []
        return held

    def end_job(self) -> Job | None:
        for output in self.outputs:
            output.end_job()
        job, self.job, self.deadline = self.job, None, None
        if job:
            self._last_step, self.new_module, self.new_libraries = job.name, "", frozenset()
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
