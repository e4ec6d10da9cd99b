"""The scheduler's state, driven by hand: no process, no file and no clock."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from barca_core.model.nodes import Node, Sink
from barca_core.scheduler.state import Action, SchedulerState

SAME_KEY = SimpleNamespace(dependent_rows=lambda row: (row,))
# Each of five keys needs its own upstream key and the one before.
WINDOW = SimpleNamespace(dependent_rows=lambda row: range(row, min(row + 2, 5)))


class Run:
    """A loop in which nothing is cached but what has run, and a step ends when the test says so."""

    def __init__(self):
        self.state = SchedulerState()
        self.rows, self.inputs = {}, {}
        self.results, self.running, self.exports = set(), [], []
        self.lost, self.claimed = set(), set()
        self.started, self.finished = Counter(), []

    def add(self, name, rows=1, sink=False, gated=False, checked="", **inputs):
        """Each input has a mapping, or None if every key needs all of it."""
        node = Node(name, "asset", "p.py", "p", name, 1, 2, name)._replace(
            sinks=(Sink("out", 1),) * sink, checked=checked
        )
        self.rows[name], self.inputs[name] = rows, inputs
        self.state.need(node, inputs, {source for source, mapping in inputs.items() if mapping}, gated=gated)
        return self

    def needs(self, name, row):
        return {
            (source, source_row)
            for source, mapping in self.inputs[name].items()
            for source_row in range(self.rows[source])
            if not mapping or row in mapping.dependent_rows(source_row)
        }

    def go(self, saturated=False, idle=True):
        state = self.state
        while instruction := state.next(SimpleNamespace(saturated=saturated, has_room=idle)):
            action, name, rows = instruction.action, instruction.node.id, instruction.rows
            if action is Action.PLAN:
                state.planned(name, self.rows[name], [pair for pair in self.inputs[name].items() if pair[1]])
            elif action is Action.DECIDE and name in self.claimed:
                state.deferred(name, rows)
            elif action is Action.DECIDE:
                assert all(self.needs(name, row) <= self.results for row in rows)
                todo = [row for row in rows if (name, row) not in self.results]
                self.running += [(name, row) for row in todo]
                self.started.update((name, row) for row in todo)
                state.decided(name, rows, todo)
            elif action is Action.FINISH:
                self.finished.append(name)
            elif action is Action.EXPORT:
                self.exports.append((name, rows))
                state.exporting(name, 1)
            else:
                lost, self.lost = self.lost, set()
                self.results -= lost
                state.reopen([name, *(source for source, _ in lost)])
        return sorted(self.running)

    def end(self, name, row=0, **pool):
        self.running.remove((name, row))
        self.results.add((name, row))
        self.state.step_ended(name, row)
        return self.go(**pool)

    def lose(self, step, needed):
        self.running.remove(step)
        self.lost.add(needed)
        self.state.input_lost(step[0], steps=1)
        return self.go()

    def export(self):
        self.state.exported(self.exports.pop(0)[0])
        return self.go()


def test_a_node_waits_for_all_its_inputs():
    run = Run().add("a").add("b").add("c", a=None, b=None)
    assert run.go() == [("a", 0), ("b", 0)]
    assert run.end("a") == [("b", 0)]
    assert run.end("b") == [("c", 0)]
    assert not run.state.finished
    assert run.end("c") == []
    assert run.state.finished


def test_a_key_starts_when_its_own_input_ends():
    run = Run().add("a", 2).add("b", 2, a=SAME_KEY).add("c", 2, b=SAME_KEY).add("all", c=None)
    run.go()
    assert run.end("a", 1) == [("a", 0), ("b", 1)]
    assert run.end("b", 1) == [("a", 0), ("c", 1)]
    assert run.end("c", 1) == [("a", 0)]
    assert run.finished == []
    run.end("a", 0), run.end("b", 0)
    assert run.end("c", 0) == [("all", 0)]
    assert run.finished == ["a", "b", "c"]


def test_a_key_waits_for_every_row_that_its_mapping_names():
    run = Run().add("days", 5).add("pairs", 5, days=WINDOW)
    run.go()
    assert ("pairs", 3) not in run.end("days", 3)
    assert [step for step in run.end("days", 2) if step[0] == "pairs"] == [("pairs", 3)]


def test_a_key_also_waits_for_the_inputs_that_all_keys_share():
    run = Run().add("a", 2).add("model").add("b", 2, a=SAME_KEY, model=None)
    run.go()
    assert run.end("a", 0) == [("a", 1), ("model", 0)]
    assert run.end("model") == [("a", 1), ("b", 0)]


def test_keys_are_decided_together_while_no_worker_is_idle():
    run = Run().add("a", 3).add("b", 3, a=SAME_KEY)
    run.go(idle=False)
    run.end("a", 0, idle=False)
    assert run.end("a", 1, idle=False) == [("a", 2)]
    assert run.go(idle=True) == [("a", 2), ("b", 0), ("b", 1)]


def test_no_node_is_taken_up_while_the_pool_is_saturated():
    run = Run().add("a").add("b", a=None)
    run.go()
    assert run.end("a", saturated=True, idle=False) == []
    assert run.finished == ["a"]
    assert run.go() == [("b", 0)]


def test_a_node_that_another_command_has_claimed_holds_up_only_what_is_below_it():
    run = Run().add("a").add("b", a=None).add("other")
    run.claimed.add("a")
    assert run.go() == [("other", 0)]
    run.claimed.clear()
    run.results.add(("a", 0))
    run.state.resumed("a")
    assert run.go() == [("b", 0), ("other", 0)]


def test_consumers_wait_for_a_sink_key_by_key():
    run = Run().add("a", 2, sink=True).add("b", 2, a=SAME_KEY)
    run.go()
    assert run.end("a", 1) == [("a", 0)]
    assert run.exports == [("a", [1])]
    assert run.export() == [("a", 0), ("b", 1)]
    assert run.end("a", 0) == [("b", 1)]
    assert run.exports == [("a", None)]
    assert run.export() == [("b", 0), ("b", 1)]


def test_a_sink_waits_for_blocking_checks_and_consumers_wait_for_the_sink():
    run = Run().add("a", sink=True, gated=True).add("check", checked="a", a=None).add("b", a=None, check=None)
    run.go()
    assert (run.end("a"), run.exports) == ([("check", 0)], [])
    assert (run.end("check"), run.exports) == ([], [("a", None)])
    assert run.export() == [("b", 0)]


def test_a_lost_result_is_computed_again_while_other_nodes_go_on():
    run = Run().add("a").add("b", a=None).add("slow")
    run.results.add(("a", 0))
    assert run.go() == [("b", 0), ("slow", 0)]
    assert run.lose(("b", 0), ("a", 0)) == [("a", 0), ("slow", 0)]
    assert run.end("a") == [("b", 0), ("slow", 0)]
    assert run.started["slow", 0] == 1


def test_a_node_that_gains_an_input_waits_for_it():
    run = Run().add("pin")
    assert run.state.next().action is Action.PLAN
    run.add("above").add("pin", above=None)
    assert run.go() == [("above", 0)]
    assert run.end("above") == [("pin", 0)]


@pytest.mark.parametrize("seed", range(300))
def test_any_graph_ends_with_every_step_run_after_its_inputs(seed):
    rng, run = random.Random(seed), Run()
    for number in range(rng.randint(1, 8)):
        rows = rng.choice([1, 5, 5])
        sources = rng.sample(sorted(run.rows), min(number, rng.randint(0, 3)))
        inputs = {
            name: rng.choice([None, SAME_KEY, WINDOW]) if rows == run.rows[name] == 5 else None for name in sources
        }
        run.add(f"n{number}", rows, sink=rng.random() < 0.3, **inputs)
    losses, disturbed = rng.randint(0, 3), False
    while run.go() or run.exports:
        step = rng.choice(run.running) if run.running else None
        if not step or (run.exports and rng.random() < 0.3):
            run.export()
        elif losses and rng.random() < 0.2 and (needed := sorted(run.needs(*step))):
            losses, disturbed = losses - 1, True
            run.lose(step, rng.choice(needed))
        else:
            run.end(*step, idle=rng.random() < 0.5, saturated=rng.random() < 0.3)
    assert run.state.finished
    assert run.results == {(name, row) for name, rows in run.rows.items() for row in range(rows)}
    if not disturbed:
        assert set(run.started.values()) == {1}
        assert sorted(run.finished) == sorted(run.rows)
