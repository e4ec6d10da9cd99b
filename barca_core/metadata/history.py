"""Runs, the steps that they executed, and what those printed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from barca_core.metadata.database import Database, storable
from barca_core.model.packing import pack, unpack
from barca_core.model.tuples import NamedTuple

MAX_RUNS = 50_000
# Of logs and step records, over all runs.
MAX_BYTES = 256_000_000
_NAMES_TARGET = "instr(',' || target || ',', ',' || ? || ',')"
_HAS_TEXT = "instr(lower(target || ',' || coalesce(failed_node, '')), lower(?))"
# Each save of a run gives it the next rowid, so those order the runs by their ends, whatever the clock has done.
_ENDED_AFTER = "runs.rowid > coalesce((SELECT rowid FROM runs WHERE run_id = ?), 0)"


class Run(NamedTuple):
    """One `get`, `run` or tick, as history keeps it."""

    run_id: str
    command: str
    target: str
    triggered_by: str
    started: float
    status: str = "running"
    finished: float | None = None
    steps_total: int = 0
    steps_executed: int = 0
    steps_cached: int = 0
    failed_node: str | None = None
    # While the run is still going, that it is stopping, and why.
    error: str | None = None
    bytes: int = 0


class Execution(NamedTuple):
    """One step of a run, over all its attempts."""

    label: str
    attempts: int
    started: float
    seconds: float
    error: str | None


class NodeExecution(NamedTuple):
    """A step of a known run, with its node's id."""

    node: str
    execution: Execution


class UnfinishedNode(NamedTuple):
    """A node that a run is working on or, once the run has ended, that it stopped."""

    since: float
    # How many it has to execute, with those that have ended.
    steps: int


class LogEntry(NamedTuple):
    """One or more finished lines of a step's output, joined by newlines."""

    id: int
    step: str
    stream: str
    at: float
    text: str


class UnfinishedLine(NamedTuple):
    """The latest state of a line that a step may still change, such as a progress bar."""

    node_id: str
    stream: str
    at: float
    text: str


class History:
    """The tables of metadata.db that hold past and current runs."""

    def __init__(self, database: Database, is_live: Callable[[str], bool]) -> None:
        self._database = database
        self._is_live = is_live

    def save(self, run: Run) -> None:
        values = [storable(value) if isinstance(value, str) else value for value in run]
        self._database.write(f"INSERT OR REPLACE INTO runs VALUES ({', '.join('?' * len(run))})", *values)

    def set_overrides(self, run_id: str, overrides: Mapping[str, str]) -> None:
        self._set_current(_overrides_key(run_id), overrides)

    def overrides(self, run_ids: Collection[str]) -> dict[str, dict[str, str]]:
        """For those of the runs that had `--set`, the state of each parameter that it gave."""
        runs = {_overrides_key(run_id): run_id for run_id in run_ids}
        rows = self._database.read_each("SELECT run_id, packed FROM active WHERE run_id IN", runs)
        return {runs[key]: unpack(packed) for key, packed in rows}

    def add_steps(self, run_id: str, node: str, steps: Sequence[Execution]) -> int:
        """Returns the bytes that they take."""
        packed = pack(steps)
        self._database.write("INSERT INTO steps VALUES (NULL, ?, ?, ?)", run_id, node, packed)
        return len(packed)

    def set_unfinished(self, run_id: str, nodes: Mapping[str, UnfinishedNode]) -> None:
        self._set_current(run_id, {node: tuple(each) for node, each in nodes.items()})

    def unfinished(self, run_id: str) -> dict[str, UnfinishedNode]:
        return {node: UnfinishedNode(*each) for node, each in dict(self._current(run_id)).items()}

    def leaving_unfinished(self, node: str) -> list[tuple[Run, UnfinishedNode]]:
        """The runs that are working on the node, or that stopped it."""
        self._mark_interrupted()
        rows = self._database.read("SELECT runs.*, packed FROM active CROSS JOIN runs USING (run_id)")
        return [(Run(*run), UnfinishedNode(*each)) for *run, packed in rows if (each := unpack(packed).get(node))]

    def set_unfinished_lines(self, run_id: str, lines: Sequence[UnfinishedLine]) -> None:
        self._set_current(_lines_key(run_id), lines)

    def unfinished_lines(self, run_id: str) -> list[UnfinishedLine]:
        """A run that has ended has some only if it was killed."""
        return list(map(UnfinishedLine._make, self._current(_lines_key(run_id))))

    def add_output(self, run_id: str, step: str, stream: str, at: float, text: str) -> None:
        self._database.write(
            "INSERT INTO logs VALUES (NULL, ?, ?, ?, ?, ?)", run_id, storable(step), stream, at, storable(text)
        )

    def run(self, run_id: str) -> Run | None:
        self._mark_interrupted()
        rows = self._database.read("SELECT * FROM runs WHERE run_id = ?", storable(run_id))
        return Run(*rows[0]) if rows else None

    def runs(
        self,
        limit: int | None,
        offset: int = 0,
        statuses: Sequence[str] = (),
        targets: Sequence[str] = (),
        since: float = 0,
        triggers: Sequence[str] = (),
        text: str = "",
    ) -> tuple[list[Run], int]:
        """The newest runs that match, and how many match in all.

        `targets` are alternative names. So is any target, or failed node, that has `text` in it.
        """
        self._mark_interrupted()
        where = "started >= ?"
        for column, allowed in (("status", statuses), ("triggered_by", triggers)):
            if allowed:
                where += f" AND {column} IN ({', '.join('?' * len(allowed))})"
        if targets or text:
            tests = [_NAMES_TARGET] * len(targets) + [_HAS_TEXT] * bool(text)
            where += f" AND ({' OR '.join(tests)})"
        values = (since, *statuses, *triggers, *map(storable, [*targets, *[text] * bool(text)]))
        rows = self._database.read(
            f"SELECT * FROM runs WHERE {where} ORDER BY started DESC LIMIT ? OFFSET ?",
            *values,
            -1 if limit is None else limit,
            offset,
        )
        total = self._database.read(f"SELECT count(*) FROM runs WHERE {where}", *values)[0][0]
        return [Run(*row) for row in rows], total

    def has_served_after(self, run_id: str, names: Sequence[str]) -> bool:
        """Whether a run that asked for one of these names has succeeded after this one ended."""
        named = " OR ".join([_NAMES_TARGET] * len(names))
        sql = f"SELECT 1 FROM runs WHERE {_ENDED_AFTER} AND status = 'success' AND ({named}) LIMIT 1"
        return bool(self._database.read(sql, run_id, *map(storable, names)))

    def has_executed_after(self, run_id: str, node: str) -> bool:
        """Whether a run that went to its end after this one has executed steps of the node, none of which failed."""
        sql = (
            "SELECT runs.run_id, packed FROM steps JOIN runs USING (run_id)"
            f" WHERE {_ENDED_AFTER} AND node = ? AND status IN ('success', 'failed')"
        )
        executions = self._executions(sql, run_id, node)
        return bool({run for run, _ in executions} - {run for run, step in executions if step.error is not None})

    def ids_starting(self, start: str) -> list[str]:
        """The first two at most."""
        sql = "SELECT run_id FROM runs WHERE run_id >= ? ORDER BY run_id LIMIT 2"
        return [run_id for (run_id,) in self._database.read(sql, storable(start)) if run_id.startswith(start)]

    def nodes(self, run_id: str) -> list[str]:
        """Those of which the run has executed a step."""
        return [node for (node,) in self._database.read("SELECT DISTINCT node FROM steps WHERE run_id = ?", run_id)]

    def live(self) -> list[Run]:
        return self.runs(None, statuses=["running"])[0]

    def steps(self, run_id: str) -> list[NodeExecution]:
        found = self._executions("SELECT node, packed FROM steps WHERE run_id = ? ORDER BY id", run_id)
        return list(map(NodeExecution._make, found))

    def executions(self, node: str, at_least: int = -1) -> list[tuple[str, Execution]]:
        """Each with its run, oldest first. `at_least` leaves out old ones, as long as that many remain."""
        newest = f"SELECT * FROM steps WHERE node = ? ORDER BY id DESC LIMIT {at_least}"
        return self._executions(f"SELECT run_id, packed FROM ({newest}) ORDER BY id", node)

    def output(self, run_id: str, after: int = 0, limit: int = -1) -> list[LogEntry]:
        sql = "SELECT id, step, stream, at, text FROM logs WHERE run_id = ? AND id > ? ORDER BY id LIMIT ?"
        return [LogEntry(*row) for row in self._database.read(sql, run_id, after, limit)]

    def last_errors(self, run_id: str, steps: Collection[str]) -> dict[str, str]:
        """The last that each of these steps wrote to stderr, which for a failed one is its traceback."""
        sql = (
            "SELECT step, text, max(id) FROM logs WHERE run_id = ? AND stream = 'stderr'"
            f" AND step IN ({', '.join('?' * len(steps))}) GROUP BY step"
        )
        return {step: text for step, text, _ in self._database.read(sql, run_id, *map(storable, steps))}

    def trim(self) -> None:
        """Forget the oldest runs beyond the limits."""
        old = self._database.read(
            "SELECT run_id FROM (SELECT run_id, status, row_number() OVER newer AS number, sum(bytes) OVER newer AS sum"
            " FROM runs WINDOW newer AS (ORDER BY started DESC))"
            " WHERE number > ? OR (sum > ? AND number > 1 AND status != 'running')",
            MAX_RUNS,
            MAX_BYTES,
        )
        for (run_id,) in old:
            for table in ("runs", "steps", "active", "logs", "run_marks"):
                self._database.write(f"DELETE FROM {table} WHERE run_id = ?", run_id)
            self.set_unfinished_lines(run_id, ())
            self.set_overrides(run_id, {})
        self._database.write("DELETE FROM mark_lists WHERE digest NOT IN (SELECT digest FROM run_marks)")

    def _set_current(self, key: str, value: Collection[object]) -> None:
        if value:
            self._database.write("INSERT OR REPLACE INTO active VALUES (?, ?)", key, pack(value))
        else:
            self._database.write("DELETE FROM active WHERE run_id = ?", key)

    def _current(self, key: str) -> Any:
        rows = self._database.read("SELECT packed FROM active WHERE run_id = ?", key)
        return unpack(rows[0][0]) if rows else ()

    def _executions(self, sql: str, *values: str) -> list[tuple[str, Execution]]:
        rows = self._database.read(sql, *values)
        return [(name, tuple.__new__(Execution, step)) for name, packed in rows for step in unpack(packed)]

    def _mark_interrupted(self) -> None:
        """A run holds a lock from before its first record until after its last, so one without it was killed."""
        for (run_id,) in self._database.read("SELECT run_id FROM runs WHERE status = 'running'"):
            if not self._is_live(run_id):
                self._database.write(
                    "UPDATE runs SET status = 'interrupted' WHERE run_id = ? AND status = 'running'", run_id
                )
        self._database.flush()


def _lines_key(run_id: str) -> str:
    """The table `active` holds what is current of a run: its nodes under its id, its unfinished lines under this."""
    return f"{run_id} output"


def _overrides_key(run_id: str) -> str:
    return f"{run_id} set"
