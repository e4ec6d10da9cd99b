"""`GET /metrics`: what a server has done since it started, in Prometheus's text format."""

import threading
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from barca_core.model.events import Event
from barca_core.service.history import STATUSES, UNFINISHED

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# The upper bounds of the buckets of step durations, in seconds.
_BOUNDS = (0.01, 0.1, 1, 10, 60, 300, 1800, 7200)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
# What follows the metric's name, and the value.
Sample = tuple[str, float]


class Metrics:
    """The counts of one server's runs and steps. Any thread may add to them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Every status is there from the start, or an alert on a rise would miss the first failure.
        self._runs = {status: 0 for status in STATUSES if status not in UNFINISHED}
        self._steps = {"success": 0, "failed": 0}
        # By whether they block.
        self._failed_checks = {True: 0, False: 0}
        self._buckets = [0] * (len(_BOUNDS) + 1)
        self._seconds = 0.0

    def count_run(self, status: str, checks: Iterable[Mapping[str, Any]] = ()) -> None:
        """`checks` are those of the run's JSON."""
        with self._lock:
            self._runs[status] += 1
            for check in checks:
                self._failed_checks[check["blocking"]] += not check["passed"]

    def count_step(self, event: Event) -> None:
        """Takes the `step_finished` of a step that was executed."""
        with self._lock:
            self._steps["success" if event["ok"] else "failed"] += 1
            if event["ok"]:
                self._buckets[bisect_left(_BOUNDS, event["elapsed_seconds"])] += 1
                self._seconds += event["elapsed_seconds"]

    def text(self, running: int, waiting: int, schedules: Sequence[Mapping[str, Any]]) -> str:
        """`schedules` are the entries of `/schedule`."""

        def by_schedule(field: str) -> Iterator[Sample]:
            return ((_label("schedule", each["id"]), int(each[field] or 0)) for each in schedules)

        with self._lock:
            bounds = zip((*_BOUNDS, "+Inf"), accumulate(self._buckets), strict=True)
            durations: list[Sample] = [(f"_bucket{_label('le', bound)}", count) for bound, count in bounds]
            durations += [("_sum", self._seconds), ("_count", sum(self._buckets))]
            runs, steps = _by_status(self._runs), _by_status(self._steps)
            checks = [(_label("blocking", str(blocks).lower()), count) for blocks, count in self._failed_checks.items()]
        blocked = ((_label("schedule", each["id"]), int(bool(each["error"]))) for each in schedules)
        families: list[tuple[str, str, str, Iterable[Sample]]] = [
            ("runs_total", "counter", "Runs that have ended.", runs),
            ("steps_total", "counter", "Steps that were executed.", steps),
            ("step_duration_seconds", "histogram", "Of steps that succeeded.", durations),
            ("checks_failed_total", "counter", "Checks that failed, for each key.", checks),
            ("runs_running", "gauge", "Runs under way.", [("", running)]),
            ("queue_length", "gauge", "Runs that wait for their turn.", [("", waiting)]),
            ("schedule_last_success_timestamp_seconds", "gauge", "0 if none yet.", by_schedule("last_success")),
            ("schedule_failures", "gauge", "Ticks that failed in a row.", by_schedule("failures")),
            ("schedule_paused", "gauge", "1 if max_failures has paused it.", by_schedule("paused")),
            ("schedule_blocked", "gauge", "1 if an error keeps it from firing.", blocked),
            ("schedule_missed_total", "counter", "Ticks due while no server was up.", by_schedule("missed")),
            ("schedule_skipped_total", "counter", "Ticks due during the one before.", by_schedule("skipped")),
        ]
        lines = []
        for name, kind, meaning, samples in families:
            lines += [f"# HELP barca_{name} {meaning}", f"# TYPE barca_{name} {kind}"]
            lines += [f"barca_{name}{suffix} {value}" for suffix, value in samples]
        return "\n".join(lines) + "\n"


def _by_status(counts: Mapping[str, int]) -> list[Sample]:
    return [(_label("status", status), count) for status, count in counts.items()]


def _label(name: str, value: object) -> str:
    return f'{{{name}="{str(value).translate(_ESCAPES)}"}}'
