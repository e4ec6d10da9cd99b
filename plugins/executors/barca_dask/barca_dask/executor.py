import os
from typing import TYPE_CHECKING

from barca_core.plugin import Launch, Options, Worker, read_options
from barca_core.worker.process import cores

if TYPE_CHECKING:
    from barca_dask.cluster import Cluster


class DaskExecutor:
    """Runs barca's workers inside Dask tasks."""

    reuses_workers = True

    def __init__(self, options: Options) -> None:
        settings = read_options("dask", options, scheduler="", wait_seconds=30.0)
        self._scheduler: str = os.environ.get("DASK_SCHEDULER_ADDRESS") or settings["scheduler"]
        self._wait: float = settings["wait_seconds"]
        self._cluster: Cluster | None = None
        self.shares_disk = not self._scheduler

    def size(self, requested: int | None) -> int:
        return requested or (self._connected().threads() if self._scheduler else cores())

    def start(self, launch: Launch) -> Worker:
        return self._connected().start(launch if self.shares_disk else None)

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()
            self._cluster = None

    def _connected(self) -> "Cluster":
        if self._cluster is None:
            from barca_dask.cluster import Cluster

            self._cluster = Cluster(self._scheduler, self._wait)
        return self._cluster
