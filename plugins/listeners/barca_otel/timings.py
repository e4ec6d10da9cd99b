"""What is noted of a run as it goes on, to make its spans from when it has ended."""

import time


class Interval:
    """When a run or a node began and ended, in nanoseconds since 1970."""

    def __init__(self) -> None:
        self.start = time.time_ns()
        self.end: int | None = None

    def close(self) -> None:
        self.end = time.time_ns()


class RunTimings(Interval):
    """The interval of a run, with those of the nodes that had steps to run."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: dict[str, Interval] = {}
