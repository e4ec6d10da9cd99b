"""A node's steps on their way to workers: queued, cut into jobs, and tried again."""

import time
from collections import deque
from collections.abc import Iterable, Sequence

from barca_core.cache.decision import Decision
from barca_core.cache.keys import step_id
from barca_core.cache.mappings import InputMapping
from barca_core.cache.needs import loaded_by
from barca_core.model.keys import Key
from barca_core.model.messages import Answer, Follower, Outcome, Reuse
from barca_core.model.nodes import Node
from barca_core.scheduler.jobs import Job

# Tiny steps travel together, in jobs of about this length.
_JOB_SECONDS = 0.08
_OVERHEAD_SECONDS = 0.00005
# The rows of one call of the function. There are several only under `batch=`.
Call = list[int]


class StepQueue:
    """The `JobSource` of one node: the calls that are ready to run. It sizes jobs from how long earlier ones took."""

    on_outpost = queued = is_past_pool = False
    seconds_per_call = 0.0
    _calls_per_job = 1
    # The line below its one step.
    followers: Sequence[Follower] = ()
    most_bundled = 0

    def __init__(self, decision: Decision, refresh_id: str) -> None:
        """`refresh_id` is what the node's results get if they are refreshed or have expired."""
        node = self.node = decision.node
        self.decision = decision
        self.weight = node.weight
        self.lock = node.lock and f"lock {node.lock}"
        self.limited = bool(node.concurrency or node.interval)
        self.calls: deque[Call] = deque()
        # By row, for those that have failed.
        self.attempts: dict[int, int] = {}
        self._refresh_id = refresh_id
        self.shared_inputs: dict[str, list[bytes]] = {}
        self._keyed_inputs: list[tuple[InputMapping, list[bytes]]] = []
        self._with_keys: list[InputMapping] = []
        for mapping in decision.mappings:
            if (edge := mapping.edge).loaded:
                if mapping.selects_rows:
                    self._keyed_inputs.append((mapping, mapping.source.table.results))
                else:
                    self.shared_inputs[edge.param] = mapping.source.table.results
                if edge.given and (edge.selector.keys or edge.selector.as_table):
                    self._with_keys.append(mapping)
        self._keyed_inputs.sort(key=lambda pair: pair[0].edge.param)

    @property
    def exhausted(self) -> bool:
        return not self.calls

    def take(self, workers: int, *, reused: bool, alone: bool) -> "StepsJob":
        # Jobs shrink towards the end, so that the workers finish together.
        share = -(-len(self.calls) // ((self.node.concurrency or workers) + 1))
        count = min(self._calls_per_job, share) if reused and not self.node.interval else 1
        calls = [self.calls.popleft() for _ in range(count)]
        steps = [[self.step(row) for row in call] for call in calls]
        followers = self.followers if reused and not self.on_outpost else ()
        line = [self.node, *[each.node for each in followers]] if followers else ()
        return StepsJob(self, calls, ("steps", self.node, self.shared_inputs, steps, alone, followers), line)

    def take_back(self, job: "StepsJob") -> None:
        """The job has ended. The calls that it did not reach go first."""
        self.calls.extendleft(reversed(job.calls[job.calls_made :]))
        self.seconds_per_call = job.seconds / max(job.calls_made, 1) + _OVERHEAD_SECONDS
        # A step that ends its process ends its job too.
        growth = 0 if job.answer and (job.answer.restarted or job.answer.reuse == Reuse.NO_STEP) else 8
        # So does one that fails, and if many do, a large job would be sent again for each.
        reached = job.calls_made if job.calls_made < len(job.calls) else self._calls_per_job
        self._calls_per_job = max(1, min(reached * growth, int(_JOB_SECONDS / self.seconds_per_call)))

    def step(self, row: int) -> tuple[object, ...]:
        """The fields of a `Step`, as a plain tuple since there is one for every key."""
        served, rejected = self.decision.served, self.decision.rejected.get(row)
        renewed = self.decision.policy.refreshes(row) or (rejected and rejected.expired)
        refresh_id = self._refresh_id if renewed else rejected.result.refresh_id if rejected else ""
        inputs = [[results[each] for each in mapping.source_rows((row,))] for mapping, results in self._keyed_inputs]
        step = row, served.keys.rows[row], served.table.cache_keys[row], refresh_id, inputs
        if not (self._with_keys or self.attempts):
            return step
        keys = {mapping.edge.param: _gathered_keys(mapping, row) for mapping in self._with_keys}
        return *step, keys, self.attempts.get(row, 0) + 1


def _gathered_keys(mapping: InputMapping, row: int) -> list[list[Key]]:
    keys = mapping.source.keys
    places = list(map(keys.names.index, mapping.edge.selector.over))
    return [[keys.rows[source_row][place] for place in places] for source_row in mapping.source_rows((row,))]


class StepsJob(Job):
    """Some calls of one node's function, sent to a worker together. Each step reports as it ends."""

    def __init__(
        self, queue: StepQueue, calls: list[Call], request: tuple[object, ...], line: Sequence[Node], place: int = 0
    ) -> None:
        super().__init__(request, queue.node, weight=queue.weight, lock=queue.lock)
        self.line, self.place = line, place
        self.timeout = queue.node.timeout_seconds
        self.on_outpost, self.limited, self.is_past_pool = queue.on_outpost, queue.limited, queue.is_past_pool
        self.may_park = bool(queue.node.dimensions)
        self.queue = queue
        self.calls = calls
        self.calls_made = 0
        self.seconds = 0.0
        # The rows that are to be tried again.
        self.retries: set[int] = set()
        self._rows_ended = 0
        self._started = time.monotonic()

    def inputs(self) -> Iterable[bytes]:
        return loaded_by(self.queue.decision, [row for call in self.calls for row in call])

    def step_of(self, row: int | None) -> str:
        if self.line:
            return self.line[self.place if row is None else row].id
        call, labels = self.calls[min(self.calls_made, len(self.calls) - 1)], self.queue.decision.served.keys.labels
        if len(call) > 1:
            return self.name
        return step_id(self.name, labels[call[0] if row is None or row >= len(labels) else row])

    def advance(self, outcome: Outcome) -> None:
        self.seconds += outcome.seconds
        self._rows_ended += 1
        if self._rows_ended == len(self.calls[self.calls_made]):
            self.calls_made, self._rows_ended = self.calls_made + 1, 0

    def seconds_left(self) -> float:
        return (len(self.calls) - self.calls_made - 1) * self.queue.seconds_per_call

    def unreported(self) -> Sequence[Outcome]:
        """If its worker died, outcomes for the call that did not report, which is the call that ended the worker."""
        if not (self.answer and self.answer.fault) or self.calls_made == len(self.calls):
            return ()
        seconds = max(time.monotonic() - self._started - self.seconds, 0)
        rows = self.calls[self.calls_made][self._rows_ended :]
        self.calls_made += 1
        return [Outcome(row, seconds, b"", self.answer.fault, None) for row in rows]

    def calls_to_retry(self) -> list[Call]:
        calls = ([row for row in call if row in self.retries] for call in self.calls) if self.retries else ()
        return list(filter(None, calls))


class FollowingStep(Job):
    """The step of a node in a line, which a worker has begun without being asked."""

    def __init__(self, line: Sequence[Node], place: int, cache_key: str) -> None:
        super().__init__((), line[place], weight=1)
        self.line, self.place, self.cache_key = line, place, cache_key
        # What has happened to it until its node is decided, and from then on, the job that it stands for.
        self.held: list[Outcome | Answer | None] = []
        self.job: StepsJob | None = None

    def passing_on(self, event: Outcome | Answer | None) -> StepsJob:
        """The job that it stands for, brought up to this event."""
        assert self.job
        if isinstance(event, Outcome):
            self.job.advance(event)
        else:
            self.job.answer = event
        return self.job

    def step_of(self, row: int | None) -> str:
        return self.line[self.place if row is None else row].id

    def seconds_left(self) -> float:
        return (len(self.line) - self.place - 1) * _OVERHEAD_SECONDS
