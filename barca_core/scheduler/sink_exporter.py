"""Keeps a sink holding the results that its node serves."""

from collections.abc import Iterable
from itertools import product

from barca_core.cache.decision import Decision
from barca_core.cache.keys import text
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Sink
from barca_core.model.results import Result
from barca_core.scheduler.jobs import Job
from barca_core.scheduler.run_context import RunContext
from barca_core.sinks.paths import shared_suffixes
from barca_core.sinks.state import sink_states


class SinkExporter:
    """Knows what one sink lacks, and makes the jobs that write it. A run and a dry run both ask here."""

    def __init__(self, context: RunContext, decision: Decision, sink: Sink) -> None:
        self.sink = sink
        self.decision = decision
        self._plan = plan = context.plan
        self._registry = context.resources.registry
        self._table = decision.served.table
        keys = decision.served.keys
        places = list(map(keys.names.index, decision.node.nesting))
        # For each row, the text of each dimension, in the order that folders nest.
        self._keys = [tuple([text(key[place]) for place in places]) for key in keys.rows]
        self._shared: list[str] = []
        if places and not sink.path.endswith("/"):
            self._shared = shared_suffixes(keys.names, product(*(map(text, column) for column in keys.load_all())))
        self._exported = plan.metadata.exports.get(decision.node.id, sink.path)
        # The labels that were exported, and are keys no more.
        self.removed = set() if keys.narrowed else self._exported.keys() - set(keys.labels)

    def due(self, rows: Iterable[int] | None = None) -> list[int]:
        """Those of these rows, or of all, whose results the sink doesn't hold."""
        table = self._table
        states = self._states(
            [row for row in (range(len(table.labels)) if rows is None else rows) if table.results[row]]
        )
        return [row for row, state in states.items() if not state[1] or self._exported.get(table.labels[row]) != state]

    def job(self, rows: Iterable[int] | None) -> "ExportJob | None":
        """Only a job for all rows removes the keys that are gone."""
        node, due, whole = self.decision.node, self.due(rows), rows is None
        if not due and not (whole and self.removed):
            return None
        items = [(self._keys[row], self._table.results[row]) for row in due]
        self._plan.artifacts.fetch(result for _, result in items)
        current = self._keys if whole and not self.decision.served.keys.narrowed else None
        request = ("export", node, node.sinks.index(self.sink), items, current, self._shared)
        return ExportJob(self, request, due, self.removed if whole else set())

    def written(self, job: "ExportJob") -> None:
        self._exported = {label: state for label, state in self._exported.items() if label not in job.removed}
        self._exported |= {self._table.labels[row]: state for row, state in self._states(job.rows).items()}
        self._plan.metadata.exports.set(self.decision.node.id, self.sink.path, self._exported)

    def _states(self, rows: list[int]) -> dict[int, tuple[str, str]]:
        """For each row, what the sink should hold, and how its files stand."""
        project, sink, nesting = self._plan.project, self.sink, self.decision.node.nesting
        options = repr((sink.serializer, sink.partition_by, sink.rows_per_file))
        keys, shared = [self._keys[row] for row in rows], set(self._shared)
        states = sink_states(
            self._registry, sink, project.root, project.settings.storage_options, nesting, keys, shared
        )
        return {
            row: (digest_of(Result.of(self._table.results[row]).digest, options), state)
            for row, state in zip(rows, states, strict=True)
        }


class ExportJob(Job):
    """A job that writes some rows to a sink, and removes some labels from it."""

    def __init__(self, exporter: SinkExporter, request: tuple[object, ...], rows: list[int], removed: set[str]) -> None:
        super().__init__(request, exporter.decision.node, weight=1, lock=f"sink {exporter.sink.path}")
        self.exporter = exporter
        self.rows = rows
        self.removed = removed
