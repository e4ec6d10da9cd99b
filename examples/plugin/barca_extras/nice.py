"""`--executor nice`: steps run at a low priority, so that a long run leaves the machine usable."""

import os

from barca_core.plugin import Launch, Options, Worker, read_options
from barca_core.worker.process import LocalWorker, cores


class NiceExecutor:
    """Starts ordinary workers, and lowers their priority by `[plugins.nice] by`."""

    reuses_workers = True

    def __init__(self, options: Options) -> None:
        self._by: int = read_options("nice", options, by=10)["by"]

    def size(self, requested: int | None) -> int:
        return requested or cores()

    def start(self, launch: Launch) -> Worker:
        worker = LocalWorker(launch)
        os.setpriority(os.PRIO_PROCESS, worker.pid, os.nice(0) + self._by)
        return worker

    def close(self) -> None:
        pass
