"""One command's connection to a remote. Every wait is bounded, and trouble costs one warning."""

import time
from collections.abc import Callable, Iterable
from threading import Lock
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model.errors import BarcaError
from barca_core.model.results import Result
from barca_core.project.project import Project
from barca_core.remote.address import Address
from barca_core.remote.blobs import Blobs
from barca_core.remote.lanes import Lanes, Task
from barca_core.remote.packs import Malformed, Sealer

# For a listing, and for all the look-ups of a command together.
_LISTING_SECONDS = 15
_PATIENCE_SECONDS = 60
_READERS = 16
_TICK_SECONDS = 0.02


class Link:
    def __init__(self, project: Project, registry: Registry, key: str, warn: Callable[[str, str], None]) -> None:
        self.address = Address.of(project)
        self.sealer = Sealer(self.address.env, key)
        self.limit = project.settings.transfer_timeout or float("inf")
        # Apart, since credentials that may not write can still read.
        self.reads = Lanes(_READERS)
        self.writes = Lanes(project.settings.transfer_concurrency)
        # Called while waiting. It raises if the command is cancelled.
        self.meanwhile: Callable[[], None] = lambda: None
        # What went wrong, fit to be shown.
        self.trouble = ""
        self._project = project
        self._registry = registry
        self._warn = warn
        self._ignored = False
        self._opening = Lock()
        self._blobs: Blobs | None = None
        self._first: Task | None = None
        self._patience: float = _PATIENCE_SECONDS

    @property
    def blobs(self) -> Blobs:
        """For use inside a request, since some drivers connect as they are built."""
        with self._opening:
            self._blobs = self._blobs or Blobs(self.address.open(self._registry), self.address.env)
            return self._blobs

    def list(self, folder: str, *, patient: bool = False) -> Task:
        limit = self.limit if patient else min(self.limit, _LISTING_SECONDS)
        task = self.reads.submit(lambda: self.blobs.names(folder), limit)
        self._first = self._first or task
        return task

    def probe(self, *, wait: bool) -> bool:
        """Whether the remote has answered."""
        first = self._first or self.list("probe")
        self.wait([first] if wait else [], self.reads)
        return first.value is not None

    def read(self, name: str) -> Task:
        return self.reads.submit(lambda: self.blobs.read(name), self.limit)

    def download(self, state: str, result: Result) -> Task:
        return self.reads.submit(lambda: self.blobs.download(state, result), self.limit)

    def upload(self, state: str, result: Result) -> Task:
        return self.writes.submit(lambda: self.blobs.upload(state, result), self.limit)

    def write(self, name: str, make: Callable[[], object]) -> Task:
        """Store what `make` returns as a pack. The task's value is then True."""

        def send() -> bool:
            self.blobs.write(name, self.sealer.seal(name, make()))
            return True

        return self.writes.submit(send, self.limit)

    def look_up(self, task: Task) -> Any:
        """The value of a request that a decision waits for, or None. Past a point, computing is the better bet."""
        began = time.monotonic()
        self.wait([task], self.reads, self._patience)
        self._patience -= time.monotonic() - began
        return task.value

    def wait(self, tasks: Iterable[Task], lanes: Lanes, seconds: float = float("inf")) -> None:
        deadline = time.monotonic() + seconds
        for task in tasks:
            while self.works(lanes) and not task.done.wait(_TICK_SECONDS):
                if time.monotonic() > deadline:
                    lanes.close(TimeoutError(f"look-ups took more than {_PATIENCE_SECONDS} s"))
                self.meanwhile()
        self.works(lanes)

    def works(self, lanes: Lanes) -> bool:
        if error := self.reads.check():
            self.writes.close(error)
        if (error := lanes.check()) and not self.trouble:
            if isinstance(error, BarcaError):
                # A missing driver or a wrong setting, which trying again later would not cure.
                self.trouble = self._redact(error.message)
                raise type(error)(self.trouble, error.remediation)
            cause = self._redact(" ".join(str(error).split()) or type(error).__name__)[:400]
            self.trouble = f"{self.address.shown} can't be {'reached' if self.reads.error else 'written'} ({cause})"
            self._warn("remote_unavailable", f"the remote {self.trouble}. A later command uploads what is pending")
        return error is None

    def open(self, name: str, data: bytes | None) -> tuple[Any, ...]:
        """What a pack holds, or nothing if it is gone or can't be trusted."""
        try:
            return self.sealer.open(name, data) if data is not None else ()
        except Malformed as error:
            self.ignore(name, error)
            return ()

    def ignore(self, name: str, why: Exception) -> None:
        if not self._ignored:
            self._ignored = True
            self._warn("remote_record_ignored", f"records in {self.address.shown} are ignored: {name[:48]!r} {why}")

    def _redact(self, text: str) -> str:
        return self.address.redact(text, self._project.environ)
