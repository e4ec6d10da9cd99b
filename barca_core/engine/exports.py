"""Keeps a node's sinks holding the results that it serves."""

from collections.abc import Callable
from functools import partial

from barca_core.cache.decision import Decision
from barca_core.cache.keys import text
from barca_core.cache.served import Served
from barca_core.engine.jobs import Job
from barca_core.engine.office import Office
from barca_core.engine.recorder import Recorder
from barca_core.engine.work import absorb
from barca_core.ledger.heads import Table
from barca_core.model.digests import digest_of
from barca_core.model.messages import Answer, Fault
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.values.sink_state import sink_states


class Exports:
    def __init__(
        self,
        office: Office,
        recorder: Recorder,
        decision: Decision,
        lose: Callable[[Node, Fault], bool],
        done: Callable[[], None],
    ) -> None:
        self._office = office
        self._recorder = recorder
        self._node = decision.node
        self._served = decision.served
        self._lose = lose
        self._done = done
        self._keys = [tuple(map(text, key)) for key in decision.served.keys.rows]
        self._left = 1

    def start(self) -> None:
        node, table = self._node, self._served.table
        tally = self._recorder.tallies.get(node.id)
        rows = [row for row, result in enumerate(table.results) if result]
        for place, sink in enumerate(node.sinks):
            exported = self._office.plan.ledger.exports.get(node.id, sink.path)
            states = self._states(place, rows)
            due = [row for row in rows if not states[row][1] or exported.get(table.labels[row]) != states[row]]
            removed = () if self._served.keys.narrowed else exported.keys() - set(table.labels)
            if (due or removed) and not (tally and "" in tally.faults):
                self._office.plan.fetch(table.results[row] for row in due)
                current = None if self._served.keys.narrowed else self._keys
                request = ("export", node, place, [(self._keys[row], table.results[row]) for row in due], current)
                kept = {label: state for label, state in exported.items() if label not in removed}
                finish = partial(self._finish, place, due, kept)
                self._left += 1
                self._office.crew.submit(Job(request, finish, node, weight=1, lock=f"sink {sink.path}"), first=True)
        self._count_down()

    def _states(self, place: int, rows: list[int]) -> dict[int, tuple[str, str]]:
        """For each row, what the sink should hold, and how its files stand."""
        project, sink = self._office.context.project, self._node.sinks[place]
        options = repr((sink.serializer, sink.partition_by, sink.rows_per_file))
        keys = [self._keys[row] for row in rows]
        states = sink_states(sink, project.root, project.settings.storage_options, self._served.keys.names, keys)
        results = self._served.table.results
        return {
            row: (digest_of(Result.of(results[row]).digest, options), state)
            for row, state in zip(rows, states, strict=True)
        }

    def _finish(self, place: int, rows: list[int], exported: dict[str, tuple[str, str]], answer: Answer) -> None:
        node, plan, path = self._node, self._office.plan, self._node.sinks[place].path
        if answer.report:
            absorb(self._office, node, answer.report)
        if not answer.fault:
            labels = self._served.table.labels
            exported |= {labels[row]: state for row, state in self._states(place, rows).items()}
            plan.ledger.exports.set(node.id, path, exported)
        elif not self._office.context.cancel.requests:
            fault = Fault(*answer.fault)
            if fault.kind != "lost" or not self._lose(node, fault):
                self._recorder.failed(node, "", Fault("step", f"its sink {path} failed: {fault.message}"))
                # The result stays cached, but nothing below a failed step runs.
                labels = self._served.table.labels
                plan.served[node.id] = Served(
                    self._served.keys, len(labels), "", Table.blank(labels, [""] * len(labels))
                )
        self._count_down()

    def _count_down(self) -> None:
        self._left -= 1
        if not self._left:
            self._done()
