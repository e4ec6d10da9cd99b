"""One command's connection to a remote. Every wait is bounded, and a remote that fails costs one warning."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import inf
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

from barca_core.host.registry import Registry
from barca_core.model.errors import BarcaError, InfraError
from barca_core.model.results import Result
from barca_core.project.project import Project
from barca_core.remote.address import SIGNING_KEY, RemoteAddress
from barca_core.remote.blobs import RemoteBlobs, Transfer, artifact_name
from barca_core.remote.packs import MalformedPack, Signer
from barca_core.remote.thread_pool import Future, ThreadPool

_LISTING_SECONDS = 15
# For all the requests that a command's decisions wait for.
_DECISION_SECONDS = 60
_READERS = 16
_READ_AT_ONCE = 32
_TICK_SECONDS = 0.02

# By artifact. A server's run may leave an upload going on, which its next run must not start a second time.
_upload_locks: "WeakValueDictionary[tuple[str, str], Lock]" = WeakValueDictionary()


class OutOfTime(Exception):
    """The time given to `RemoteConnection.at_most` is up."""


class RemoteConnection:
    """Submits one command's requests to a remote and waits for them, each within a time limit."""

    def __init__(
        self,
        project: Project,
        registry: Registry,
        warn: Callable[[str, str], None],
        while_waiting: Callable[[], None],
    ) -> None:
        self.address = RemoteAddress.of(project)
        self.signer = Signer(self.address.env, project.environ.get(SIGNING_KEY, ""))
        self.limit = project.settings.transfer_timeout or inf
        self._reads = ThreadPool(_READERS)
        self._write_pools: list[ThreadPool] = []
        self._deadline = inf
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
        future = self._reads.submit(lambda: self.blobs.names(folder), limit)
        self._first = self._first or future
        return future

    def probe(self) -> Future:
        """A quick request, whose value is not None once the remote has answered."""
        return self._first or self.list("probe")

    def read(self, name: str) -> Future:
        return self._reads.submit(lambda: self.blobs.read(name), self.limit)

    def download(self, state: str, result: Result) -> Future:
        return self._reads.submit(lambda: self.blobs.download(state, result), self.limit)

    def write_pool(self) -> ThreadPool:
        """A new pool. Writes never share one with reads, since credentials that may not write can still read."""
        self._write_pools.append(pool := ThreadPool(self._project.settings.transfer_concurrency))
        if self._reads.error:
            pool.close(self._reads.error)
        return pool

    def upload(self, pool: ThreadPool, state: str, result: Result, *, unless_there: bool) -> Future:
        name = artifact_name(result.digest)
        lock = _upload_locks.setdefault((self.address.uri, name), Lock()) if unless_there else Lock()

        def send() -> Transfer:
            with lock:
                if unless_there and name in self.blobs.names(name.rpartition("/")[0]):
                    return Transfer.DONE
                return self.blobs.upload(state, result)

        return pool.submit(send, self.limit)

    def write(self, pool: ThreadPool, name: str, make: Callable[[], object]) -> Future:
        """Store what `make` returns as a pack."""

        def send() -> Transfer:
            self.blobs.write(name, self.signer.sign(name, make()))
            return Transfer.DONE

        return pool.submit(send, self.limit)

    def write_and_wait(self, name: str, content: object) -> bool:
        """Store a pack, and return whether that worked."""
        self.wait([future := self.write(self.write_pool(), name, lambda: content)])
        return future.value is Transfer.DONE

    def delete(self, pool: ThreadPool, names: Iterable[str]) -> None:
        self.wait([pool.submit(partial(self.blobs.delete, name), self.limit) for name in names])
        self.raise_if_failed()

    def names(self, *folders: str) -> set[str]:
        """All the blobs below these folders. Raises if that can't be told."""
        self.wait([self.probe()])
        listings = [self.list(folder, long=True) for folder in folders]
        self.wait(listings)
        self.raise_if_unreachable()
        return {name for listing in listings for name in listing.value}

    def read_all(self, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Those that still exist, read a few at a time. Raises if one can't be read."""
        for start in range(0, len(names), _READ_AT_ONCE):
            futures = {name: self.read(name) for name in names[start : start + _READ_AT_ONCE]}
            self.wait(futures.values())
            self.raise_if_unreachable()
            yield from ((name, future.value) for name, future in futures.items() if future.value is not None)

    def lacking(self, results: Collection[Result]) -> Sequence[Result]:
        """Those whose artifacts are not on the remote, or can't be seen to be."""
        folders = {artifact_name(result.digest).rpartition("/")[0] for result in results}
        listings = [self.list(folder, long=True) for folder in folders]
        self.wait(listings)
        there = {name for listing in listings for name in listing.value or ()}
        return [result for result in results if artifact_name(result.digest) not in there]

    def await_for_decision(self, future: Future) -> Any:
        """The value of a request that a decision waits for, or None. Past a point, computing is the better bet."""
        began = time.monotonic()
        self.wait([future], self._decision_seconds)
        self._decision_seconds -= time.monotonic() - began
        if future.is_open:
            self._reads.close(TimeoutError(f"look-ups took more than {_DECISION_SECONDS} s"))
            self.check()
        return future.value

    def wait(self, futures: Iterable[Future], seconds: float = inf) -> None:
        """Until none of them is open, or for this long."""
        until = time.monotonic() + seconds
        for future in futures:
            while future.is_open and time.monotonic() < until:
                if time.monotonic() > self._deadline:
                    raise OutOfTime
                if not future.done.wait(_TICK_SECONDS):
                    self._while_waiting()
                    self.check()
        self.check()

    @contextmanager
    def at_most(self, seconds: float) -> Iterator[None]:
        """A wait that goes on past this many seconds from now raises OutOfTime. The connection is then closed."""
        self._deadline = time.monotonic() + seconds
        try:
            yield
        except OutOfTime as error:
            for pool in (self._reads, *self._write_pools):
                pool.close(error)
            raise
        finally:
            self._deadline = inf

    def check(self) -> None:
        """Close the pools that can't go on, and report the command's first error."""
        for pool in (self._reads, *self._write_pools):
            pool.close_if_overrun()
            if self._reads.error:
                pool.close(self._reads.error)
            if pool.error and not self.error_text:
                self._report(pool.error)

    def raise_if_unreachable(self) -> None:
        if self._reads.error:
            self.raise_if_failed()

    def raise_if_failed(self) -> None:
        if self.error_text:
            raise InfraError(f"The remote {self.error_text}.", "Check its address and credentials, and try again.")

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

    def _report(self, error: Exception) -> None:
        if isinstance(error, BarcaError):
            # A missing driver or a wrong setting, which trying again later would not cure.
            self.error_text = self._redact(error.message)
            raise type(error)(self.error_text, error.remediation)
        cause = self._redact(" ".join(str(error).split()) or type(error).__name__)[:400]
        self.error_text = f"{self.address.shown} can't be {'reached' if self._reads.error else 'written'} ({cause})"
        self._warn("remote_unavailable", f"the remote {self.error_text}. A later command uploads what is pending")

    def _redact(self, text: str) -> str:
        return self.address.redact(text, self._project.environ)
