"""The connection to a scheduler: places workers on Dask's, and notices when those are lost."""

import logging
import time
import warnings
from collections import Counter
from contextlib import ExitStack, suppress
from importlib.metadata import version
from threading import Event, Lock, Thread
from typing import Any

import dask.config
from distributed import Client, LocalCluster

from barca_core.plugin import InfraError, Launch, UsageError
from barca_core.worker.process import cores
from barca_dask.link import SchedulerLink
from barca_dask.proxy import WorkerProxy

_WATCH_SECONDS = 0.3
_DISTRIBUTIONS = ("barca-core", "barca-dask")


class Cluster:
    """A Dask cluster, started here or joined, that barca's workers are placed on."""

    def __init__(self, scheduler: str, wait: float) -> None:
        """With no scheduler, it starts a cluster of its own."""
        self._name = scheduler.rpartition("@")[2] or "the local cluster"
        self._wait = wait
        self._proxies: list[WorkerProxy] = []
        self._checked: set[str] = set()
        self._lock = Lock()
        self._closed = Event()
        self._link: SchedulerLink | None = None
        self._resources = ExitStack()
        try:
            with warnings.catch_warnings(action="ignore"):
                self._client: Any = Client(scheduler or self._local(), timeout=wait, set_as_default=False)
        except ValueError as error:
            raise UsageError(
                f"'{self._name}' is not the address of a Dask scheduler: {error}", "Give one like tcp://host:8786."
            ) from None
        except (OSError, RuntimeError, TypeError) as error:
            self._resources.close()
            raise self._unreachable(error) from None
        self._link = SchedulerLink(self._client, self._name, wait)
        self._resources.callback(self._link.close)
        Thread(target=self._watch, daemon=True).start()

    def threads(self) -> int:
        return sum(self._workers().values())

    def start(self, launch: Launch | None) -> WorkerProxy:
        """A worker on the Dask worker that has the most room. Without `launch`, one that has no checkout."""
        assert self._link
        threads = self._workers()
        with self._lock:
            taken = Counter(proxy.address for proxy in self._proxies if not proxy.ended)
        address = min(threads, key=lambda each: (taken[each] + 1) / threads[each])
        try:
            if launch is None and address not in self._checked:
                self._check(address)
            proxy = WorkerProxy(self._client, self._link, address, launch, self._lock)
        except (OSError, RuntimeError) as error:
            raise self._unreachable(error) from None
        with self._lock:
            self._proxies = [*(each for each in self._proxies if not each.ended), proxy]
        return proxy

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError, RuntimeError):
            self._resources.close()

    def _local(self) -> Any:
        """Steps run in processes of their own, so Dask's worker need not have one."""
        no_pages = {f"distributed.{part}.http.routes": () for part in ("scheduler", "worker")}
        with dask.config.set(no_pages):
            cluster = LocalCluster(
                n_workers=1,
                threads_per_worker=cores(),
                processes=False,
                host="127.0.0.1",
                # Whoever reaches a scheduler can run code on it, and other users of this machine reach loopback.
                security=True,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
        return self._resources.enter_context(cluster)

    def _workers(self) -> dict[str, int]:
        """The threads of each, by address."""
        deadline = time.monotonic() + self._wait
        try:
            while not (threads := self._client.nthreads()) and time.monotonic() < deadline:
                time.sleep(_WATCH_SECONDS)
        except Exception as error:
            raise self._unreachable(error) from None
        if not threads:
            raise InfraError(
                f"The Dask scheduler at {self._name} has had no worker for {self._wait:g} s.",
                "Start one with `dask worker`, or raise [plugins.dask] wait_seconds.",
            )
        return dict(threads)

    def _check(self, address: str) -> None:
        for name in _DISTRIBUTIONS:
            theirs = self._client.run(version, name, workers=[address], on_error="return").get(address)
            # A worker that has just been lost is noticed in the usual way.
            if theirs != version(name) and not isinstance(theirs, OSError):
                found = f"version {theirs}" if isinstance(theirs, str) else "none"
                raise InfraError(
                    f"The Dask worker {address} needs {name} {version(name)}, and has {found}.",
                    "Install the same packages on the workers as here.",
                )
        self._checked.add(address)

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            proxies = [proxy for proxy in self._proxies if not proxy.ended]
            try:
                alive = self._client.nthreads() if proxies else {}
            except Exception:
                alive = {}
            # All at once, or a step that is tried again could be given to another that is lost too.
            with self._lock:
                for proxy in proxies:
                    if proxy.address not in alive or proxy.has_failed():
                        proxy.end()
            for proxy in proxies:
                proxy.beat()

    def _unreachable(self, error: Exception) -> InfraError:
        if self._link and self._link.is_lost:
            return self._link.error()
        return InfraError(
            f"The Dask scheduler at {self._name} can't be reached: {error}",
            "Start it, correct [plugins.dask] scheduler or DASK_SCHEDULER_ADDRESS, or use --executor pool.",
        )
