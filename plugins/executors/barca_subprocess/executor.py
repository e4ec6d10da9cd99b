from barca_core.plugin import Launch, Options, Worker, read_options
from barca_core.worker.process import LocalWorker, cores


class SubprocessExecutor:
    """Starts a new interpreter for every step."""

    reuses_workers = False
    may_start_early = True

    def __init__(self, options: Options) -> None:
        read_options("subprocess", options)

    def size(self, requested: int | None) -> int:
        return requested or cores()

    def start(self, launch: Launch) -> Worker:
        return LocalWorker(launch)

    def close(self) -> None:
        pass
