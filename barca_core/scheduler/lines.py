"""Lines: nodes that each have the one before as their only input, and are its only consumer.

Where steps are tiny, a round trip to the scheduler takes longer than they do. So a step's job names the line below it,
with the cache keys that have a stored result, and the worker goes on until it meets one of those. The scheduler decides
each node as it does any other, a moment later, and finds its step already under way.
"""

from functools import partial
from itertools import chain, pairwise, takewhile
from operator import attrgetter

from barca_core.cache.decision import Decision
from barca_core.cache.plan import Plan
from barca_core.model.messages import Answer, Follower, Outcome
from barca_core.model.nodes import Node
from barca_core.scheduler.state import SchedulerState
from barca_core.scheduler.steps import FollowingStep, StepsJob

_TINY_SECONDS = 0.002
_GROWTH, _LONGEST = 8, 512
_LARGEST_BUNDLE = 48
# Reading this many rows of metadata.db costs less than one round trip.
_ROWS_FOR_A_STEP = 300
# Any other option may bear on when or where a step runs, so a node in a line has the default.
_FREE = {"classes", "holders", "effects", "inputs", "required", "unused", "serializer", "files", "description", "tags"}
_OPTIONS = {name: value for name, value in Node._field_defaults.items() if name not in {*_FREE, "params"}}
_options_of, _DEFAULTS = attrgetter("kind", *_OPTIONS), ("asset", *_OPTIONS.values())


class Lines:
    """Finds chains of tiny steps that a worker may run without asking, and matches what it ran with the decisions."""

    def __init__(self, plan: Plan, state: SchedulerState) -> None:
        self._plan = plan
        self._state = state
        # Only metadata.db can be read ahead, and only a plain command is sure to run what is not there.
        self._allowed = plan.goal.cascade and not (plan.remote or plan.experiment)
        # How many tiny steps have run in a row.
        self._streak = 0
        # By node, the next in its line, once that has been looked for.
        self._next: dict[str, Follower | None] = {}
        self._begun: dict[str, FollowingStep] = {}

    def below(self, decision: Decision) -> list[Follower]:
        """The line to send with this node's step. No other command can be computing it, if the step's result is new."""
        if not (self._streak and self._allowed) or decision.rejected or self._plan.dependencies.overwritten:
            return []
        if decision.node.id not in self._next and any(self._state.line_below(decision.node.id)):
            self._survey(decision.node)
        line, follower = list[Follower](), self._next.get(decision.node.id)
        while follower and len(line) < min(self._streak * _GROWTH, _LONGEST):
            line.append(follower)
            follower = self._next[follower.node.id]
        return line

    def most_bundled(self, node: Node) -> int:
        """For a node that starts no line."""
        return min(self._streak, _LARGEST_BUNDLE) if _options_of(node) == _DEFAULTS else 0

    def ended(self, job: StepsJob) -> None:
        """Lines grow for as long as steps are tiny and workers get to their ends."""
        is_tiny = job.calls_made and job.seconds < _TINY_SECONDS and not (job.answer and job.answer.restarted)
        self._streak = self._streak + job.place + 1 if is_tiny and job.place >= len(job.line) - 1 else 0

    def hold(self, step: FollowingStep, event: Outcome | Answer | None) -> None:
        """Keep what happens to a step until its node is decided."""
        step.held.append(event)
        if event is None:
            self._begun[step.name] = step
            self._state.under_way(step.name)

    def has_ended(self, node_id: str) -> bool:
        """Whether a worker has run the node's step before it was decided."""
        return node_id in self._begun and len(self._begun[node_id].held) > 1

    def undecided(self) -> list[Node]:
        """The nodes whose steps have ended ahead of their decisions, each after the one above it."""
        return [step.line[step.place] for step in self._begun.values() if self.has_ended(step.name)]

    def adopt(self, decision: Decision) -> FollowingStep | None:
        """The node's step, if a worker has begun it under the cache key that it has turned out to have."""
        step = self._begun.pop(decision.node.id, None)
        return step if step and step.cache_key == decision.served.table.cache_keys[0] else None

    def _survey(self, first: Node) -> None:
        nodes = list(takewhile(partial(self._fits, first), chain([first], self._state.line_below(first.id))))
        self._next.update(dict.fromkeys([first.id, *[node.id for node in nodes]]))
        results, definitions = self._plan.metadata.results, [node.definition for node in nodes[1:]]
        if definitions and results.most_rows() <= len(definitions) * _ROWS_FOR_A_STEP:
            stored = results.slots_of(definitions)
            for above, node in pairwise(nodes):
                self._next[above.id] = Follower(node, stored.get(node.definition, ()))

    def _fits(self, first: Node, node: Node) -> bool:
        if _options_of(node) != _DEFAULTS or node.effects != first.effects or node.id in self._plan.goal.refresh:
            return False
        # A check that can't run is no consumer, and yet holds back those that are.
        if node.id in self._plan.gates.guarded:
            return False
        # An attempt at an external step is put on record before it starts.
        latest = self._plan.metadata.latest_results.all().get(node.id)
        return not self._plan.dependencies.attempts.are_kept(node.id, latest.traces if latest else ())
