from barca_core.plugin import Launch, Options, Worker, read_options
from barca_core.worker.process import LocalWorker, cores


class PoolExecutor:
    """Keeps one worker process for each core, for the length of a command."""

    reuses_workers = True
    may_start_early = True
    copies_workers = True

    def __init__(self, options: Options) -> None:
        self.may_fork = read_options("pool", options, fork=True)["fork"]

    def size(self, requested: int | None) -> int:
        return requested or cores()

    def start(self, launch: Launch) -> Worker:
        return LocalWorker(launch, fork=self.may_fork)

    def close(self) -> None:
        pass
