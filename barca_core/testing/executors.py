"""What every executor must do.

class TestMine(ExecutorSuite):
    executor = MyExecutor
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import pytest

from barca_core.host.interfaces import Executor, Options
from barca_core.model.errors import Cancelled
from barca_core.model.events import Event
from barca_core.service.requests import Request
from barca_core.service.running import execute
from barca_core.service.session import Session

_PIPELINE = """
import os, sys, time
from barca import asset, collect, parallel_map, partitions

def double(n):
    return n * 2

@asset(partitions={"n": partitions([1, 2])})
def part(n):
    print("out", n)
    print("err", n, file=sys.stderr)
    return (n,)

@asset(inputs={"parts": collect(part)})
def whole(parts):
    return parallel_map(double, [n for (n,) in parts])

@asset()
def crashes():
    os._exit(7)

@asset(timeout_seconds=0.2)
def hangs():
    time.sleep(600)

@asset()
def waits():
    try:
        print("waiting")
        time.sleep(600)
    finally:
        print("cleaned up")
"""


class ExecutorSuite:
    """The tests that an executor must pass, each of which runs a real pipeline. Set `executor` to the class."""

    executor: ClassVar[Callable[[Options], Executor]]
    options: ClassVar[Options] = {}

    @pytest.fixture
    def session(self, tmp_path: Path) -> Iterator[Session]:
        (tmp_path / "barca.toml").touch()
        (tmp_path / "p.py").write_text(_PIPELINE)
        executor = type(self).executor(self.options)
        try:
            with Session.open(str(tmp_path)) as session:
                session.executor = executor
                yield session
        finally:
            executor.close()

    def test_values_branches_and_prints_arrive(self, session: Session) -> None:
        events: list[Event] = []
        report, _ = execute(session, Request("get", ["whole"], output="value"), events.append)
        assert report["final_output"] == [2, 4]
        assert sorted(_prints(events)) == [
            (f"p.py:part[n={n}]", f"std{stream}", f"{stream} {n}") for n in (1, 2) for stream in ("err", "out")
        ]

    def test_a_crash_or_a_timeout_fails_that_step_alone(self, session: Session) -> None:
        targets = execute(session, Request("get", ["crashes", "hangs", "part"])).report["targets"]
        assert "status 7" in targets["crashes"]["error"]
        assert "timed out" in targets["hangs"]["error"]
        assert targets["part"]["status"] == "success"

    def test_cancelling_lets_the_step_clean_up(self, session: Session) -> None:
        events: list[Event] = []

        def listen(event: Event) -> None:
            events.append(event)
            if event.get("text") == "waiting":
                session.cancel.request()

        with pytest.raises(Cancelled):
            execute(session, Request("get", ["waits"]), listen)
        assert _prints(events)[-1] == ("p.py:waits", "stdout", "cleaned up")


def _prints(events: list[Event]) -> list[tuple[Any, ...]]:
    return [(event["node_id"], event["stream"], event["text"]) for event in events if event["type"] == "output"]
