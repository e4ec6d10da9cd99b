"""One command's connection to a remote. Every wait is bounded, and a remote that fails costs one warning."""

import time
from collections.abc import Callable, Iterable
from threading import Lock
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model.errors import BarcaError
from barca_core.model.results import Result
from barca_core.project.project import Project
from barca_core.remote.address import RemoteAddress
from barca_core.remote.blobs import RemoteBlobs
from barca_core.remote.packs import MalformedPack, Signer
from barca_core.remote.thread_pool import Future, ThreadPool

_LISTING_SECONDS = 15
# For all the requests that a command's decisions wait for.
_DECISION_SECONDS = 60
_READERS = 16
_TICK_SECONDS = 0.02


class RemoteConnection:
    """Submits one command's requests to a remote and waits for them, each within a time limit."""

    def __init__(
        self,
        project: Project,
        registry: Registry,
        key: str,
        warn: Callable[[str, str], None],
        while_waiting: Callable[[], None],
    ) -> None:
        self.address = RemoteAddress.of(project)
        self.signer = Signer(self.address.env, key)
        self.limit = project.settings.transfer_timeout or float("inf")
        # Separate, since credentials that may not write can still read.
        self.reads = ThreadPool(_READERS)
        self.writes = ThreadPool(project.settings.transfer_concurrency)
        # What went wrong, fit to be shown.
        self.error_text = ""
        self._project = project
        self._registry = registry
        self._warn = warn
        self._while_waiting = while_waiting
        self._ignored = False
        self._opening = Lock()
        self._blobs: RemoteBlobs | None = None
        self._first: Future | None = None
        self._decision_seconds: float = _DECISION_SECONDS

    @property
    def blobs(self) -> RemoteBlobs:
        """For use inside a request, since some drivers connect as they are built."""
        with self._opening:
            self._blobs = self._blobs or RemoteBlobs(self.address.open(self._registry), self.address.env)
            return self._blobs

    def list(self, folder: str, *, long: bool = False) -> Future:
        limit = self.limit if long else min(self.limit, _LISTING_SECONDS)
        future = self.reads.submit(lambda: self.blobs.names(folder), limit)
        self._first = self._first or future
        return future

    def probe(self) -> Future:
        """A quick request, whose value is not None once the remote has answered."""
        return self._first or self.list("probe")

    def read(self, name: str) -> Future:
        return self.reads.submit(lambda: self.blobs.read(name), self.limit)

    def download(self, state: str, result: Result) -> Future:
        return self.reads.submit(lambda: self.blobs.download(state, result), self.limit)

    def upload(self, state: str, result: Result) -> Future:
        return self.writes.submit(lambda: self.blobs.upload(state, result), self.limit)

    def write(self, name: str, make: Callable[[], object]) -> Future:
        """Store what `make` returns as a pack. The future's value is then True."""

        def send() -> bool:
            self.blobs.write(name, self.signer.sign(name, make()))
            return True

        return self.writes.submit(send, self.limit)

    def await_for_decision(self, future: Future) -> Any:
        """The value of a request that a decision waits for, or None. Past a point, computing is the better bet."""
        began = time.monotonic()
        self.wait([future], self.reads, self._decision_seconds)
        self._decision_seconds -= time.monotonic() - began
        return future.value

    def wait(self, futures: Iterable[Future], pool: ThreadPool, seconds: float = float("inf")) -> None:
        deadline = time.monotonic() + seconds
        for future in futures:
            while not pool.error and not future.done.wait(_TICK_SECONDS):
                if time.monotonic() > deadline:
                    pool.close(TimeoutError(f"look-ups took more than {_DECISION_SECONDS} s"))
                self._while_waiting()
                self.check(pool)
        self.check(pool)

    def check(self, pool: ThreadPool) -> None:
        """Close the pool if a request has overrun or reading has failed, and report the command's first error."""
        if error := self.reads.check():
            self.writes.close(error)
        if (error := pool.check()) and not self.error_text:
            if isinstance(error, BarcaError):
                # A missing driver or a wrong setting, which trying again later would not cure.
                self.error_text = self._redact(error.message)
                raise type(error)(self.error_text, error.remediation)
            cause = self._redact(" ".join(str(error).split()) or type(error).__name__)[:400]
            self.error_text = f"{self.address.shown} can't be {'reached' if self.reads.error else 'written'} ({cause})"
            self._warn("remote_unavailable", f"the remote {self.error_text}. A later command uploads what is pending")

    def open(self, name: str, data: bytes | None) -> tuple[Any, ...]:
        """What a pack holds, or nothing if it is gone or can't be trusted."""
        try:
            return self.signer.verify(name, data) if data is not None else ()
        except MalformedPack as error:
            self.ignore(name, error)
            return ()

    def ignore(self, name: str, why: Exception) -> None:
        if not self._ignored:
            self._ignored = True
            self._warn("remote_record_ignored", f"records in {self.address.shown} are ignored: {name[:48]!r} {why}")

    def _redact(self, text: str) -> str:
        return self.address.redact(text, self._project.environ)
