"""Goes on from a step to those in the line below it or in its bundle, without a word from the scheduler."""

import sys
from collections.abc import Callable
from time import perf_counter

from barca_core.cache.hashes import cache_key_below
from barca_core.model.digests import slot_of
from barca_core.model.messages import FOLLOWS, Answer, Channel, Follower
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.plugin.unmocked import time
from barca_core.values.formats import holds_json
from barca_core.worker.context import WorkerContext
from barca_core.worker.jobs import JobRequest

# After a longer step a round trip costs next to nothing, and the scheduler may no longer want the rest of the line.
_SLOW_SECONDS = 0.05


def run_line(context: WorkerContext, job: JobRequest, can_take: Callable[[JobRequest], bool]) -> Answer:
    """Run the job, and then its followers for as long as each step leaves nothing for the scheduler to look at."""
    context.goes_on = bool(job.bundled or job.followers)
    answer = (_run_bundle if job.bundled else _run_followers)(context, job, can_take)
    if context.write_behind.waiting and not answer.reuse:
        # The last outcome must not be lost with the process. Only one that is about to end has to keep it back.
        context.channel.send_frames(b"")
    context.write_behind.flush()
    return answer


def _run_followers(context: WorkerContext, job: JobRequest, can_take: Callable[[JobRequest], bool]) -> Answer:
    began = perf_counter()
    answer = job.run(context)
    for place, (plain, stored) in enumerate(map(Follower._make, job.followers), 1):
        if not (job.node and _is_settled(context, answer)) or perf_counter() - began > _SLOW_SECONDS:
            break
        began, node, above = perf_counter(), Node.of(plain), Result.of(answer.value)
        cache_key = cache_key_below(node, job.node, above.data_version)
        inputs = {edge.param: [answer.value] for edge in node.inputs if edge.loaded}
        job = JobRequest(("steps", node, inputs, [[(0, (), cache_key, "", ())]], context.alone, ()))
        if slot_of(cache_key) in stored or node.module not in sys.modules or not can_take(job):
            break
        if not (_needs_no_file(context, node, above) or context.write_behind.flush()):
            break
        _announce(context.channel, cache_key)
        answer = _run_at(place, context, job)
    return answer


def _needs_no_file(context: WorkerContext, node: Node, above: Result) -> bool:
    """Whether `WorkerContext.load` can give the node its input from the bytes alone."""
    is_plain = all(edge.mode == "whole" and not edge.reader for edge in node.inputs)
    return is_plain and holds_json(context.artifact_io.registry, above)


def _run_bundle(context: WorkerContext, first: JobRequest, can_take: Callable[[JobRequest], bool]) -> Answer:
    answer = first.run(context)
    for place, job in enumerate(map(JobRequest, first.bundled), 1):
        if not (job.node and _is_settled(context, answer)) or time.monotonic() > first.until:
            break
        if job.node.module not in sys.modules or not can_take(job):
            break
        _announce(context.channel, "")
        # The scheduler may have taken the job back before it heard that.
        if time.monotonic() > first.until:
            break
        answer = _run_at(place, context, job)
    return answer


def _is_settled(context: WorkerContext, answer: Answer) -> bool:
    return bool(answer.value) and not (answer.reuse or answer.import_report or context.interrupted)


def _announce(channel: Channel, cache_key: str) -> None:
    # Ahead of the last step's outcome, or the scheduler might send this step too.
    outcome = channel.take_unsent()
    channel.send_with_next((FOLLOWS, cache_key))
    channel.send_frames(outcome)


def _run_at(place: int, context: WorkerContext, job: JobRequest) -> Answer:
    # Only a library can write to the streams past `sys.stdout`.
    reach = job.prepare(context)
    context.streams.begin(place, at_once=not reach or bool(reach.libraries))
    return job.run(context)
