"""What a sink lacks of the results that its node serves. A run and a dry run both ask here."""

from itertools import product

from barca_core.cache.decision import Decision
from barca_core.cache.keys import text
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Sink
from barca_core.model.results import Result
from barca_core.scheduler.run_context import RunContext
from barca_core.sinks.paths import shared_suffixes
from barca_core.sinks.state import sink_states


class Backlog:
    def __init__(self, run_context: RunContext, decision: Decision, sink: Sink) -> None:
        self.sink = sink
        self._project = run_context.context.project
        self._registry = run_context.context.registry
        self._node = node = decision.node
        self._table = table = decision.served.table
        keys = decision.served.keys
        places = list(map(keys.names.index, node.nesting))
        # For each row, the text of each dimension, in the order that folders nest.
        self.keys = [tuple([text(key[place]) for place in places]) for key in keys.rows]
        self.shared: list[str] = []
        if places and not sink.path.endswith("/"):
            self.shared = shared_suffixes(keys.names, product(*(map(text, column) for column in keys.load_all())))
        exported = run_context.plan.metadata.exports.get(node.id, sink.path)
        states = self.states([row for row, result in enumerate(table.results) if result])
        self.due = [row for row, state in states.items() if not state[1] or exported.get(table.labels[row]) != state]
        # The labels that were exported, and are keys no more.
        self.removed = set() if keys.narrowed else exported.keys() - set(table.labels)
        self.kept = {label: state for label, state in exported.items() if label not in self.removed}

    def states(self, rows: list[int]) -> dict[int, tuple[str, str]]:
        """For each row, what the sink should hold, and how its files stand."""
        project, sink = self._project, self.sink
        options = repr((sink.serializer, sink.partition_by, sink.rows_per_file))
        keys, shared = [self.keys[row] for row in rows], set(self.shared)
        states = sink_states(
            self._registry, sink, project.root, project.settings.storage_options, self._node.nesting, keys, shared
        )
        return {
            row: (digest_of(Result.of(self._table.results[row]).digest, options), state)
            for row, state in zip(rows, states, strict=True)
        }
