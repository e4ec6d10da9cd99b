"""A worker's life: take the setup, then do one job after another until it is told to stop."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model import markers
from barca_core.model.messages import DONE, Answer, Channel, Setup
from barca_core.tracking.tracker import Tracker
from barca_core.worker import branches, queries, steps
from barca_core.worker.context import WorkerContext
from barca_core.worker.faults import fault_of
from barca_core.worker.spin_wait import SpinWait

_ACTIONS: dict[str, Callable[..., Any]] = {
    "steps": steps.run_steps,
    "branch": branches.run_branch,
    "keys": queries.evaluate_keys,
    "list": queries.list_keys,
    "groups": queries.group_keys,
    "json": queries.as_json,
    "sample": queries.sample,
    "preview": queries.preview,
    "export": queries.export,
}


def serve(descriptor: int) -> None:
    channel = Channel(descriptor)
    # A step's forked child must not keep the channel open, or a crash of the worker would go unseen.
    os.register_at_fork(after_in_child=lambda: _hang_up(channel))
    # Steps build large structures with no cycles, which the default threshold would scan over and over.
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        context = _set_up(channel)
        if context.setup.on_outpost:
            from barca_core.worker.programs import refuse_programs

            refuse_programs(context)
        markers.run_branches = lambda callables: branches.run_parallel(context, callables)
        spin_wait = SpinWait()
        while not context.interrupted:
            if context.alone:
                spin_wait.keep(channel.has_news)
            action, *arguments = channel.receive()
            if action == "stop":
                break
            try:
                answer = _ACTIONS[action](context, *arguments)
            except (Exception, SystemExit) as error:
                answer = Answer(None, fault_of(error, context))
            context.streams.flush(native=True)
            context.streams.end_job()
            channel.send((DONE, *answer))


def _set_up(channel: Channel) -> WorkerContext:
    """A spare worker is first sent libraries to import while it waits. It answers with all that it then holds."""
    tracker = None
    if (message := channel.receive())[0] == "preload":
        _, libraries, root, registry = message
        os.chdir(root)
        tracker = Tracker(root, Registry.of(registry))
        tracker.install()
        for name in libraries:
            with suppress(Exception):
                import_module(name)
        channel.send((tracker.holds_user_code(), list({name.partition(".")[0] for name in list(sys.modules)})))
        message = channel.receive()
    return WorkerContext(channel, Setup(*message[1:]), tracker)


def _hang_up(channel: Channel) -> None:
    markers.run_branches = None
    if channel.descriptor >= 0:
        os.close(channel.descriptor)
        channel.descriptor = -1
