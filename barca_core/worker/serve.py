"""A worker's life: take the setup, then do one job after another until it is told to stop."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module

from barca_core.host.registry import Registry
from barca_core.model import markers
from barca_core.model.messages import Channel, Setup
from barca_core.tracking.kernel.events import EventSpool
from barca_core.tracking.tracker import Tracker
from barca_core.worker import branches
from barca_core.worker.context import WorkerContext
from barca_core.worker.copies import Copier
from barca_core.worker.isolation.generators import watch_seeding
from barca_core.worker.supervisor import Supervisor


def serve(descriptor: int, spool: EventSpool | None) -> None:
    # Steps build large structures with no cycles, which the default threshold would scan over and over.
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        context = _set_up(Channel(descriptor), spool)
        if context.setup.on_outpost:
            from barca_core.worker.programs import refuse_programs

            refuse_programs(context)
        markers.run_branches = lambda callables: branches.run_parallel(context, callables)
        Supervisor(context, Copier(context, spool)).serve()


def _set_up(channel: Channel, spool: EventSpool | None) -> WorkerContext:
    """A spare worker is first sent libraries to import while it waits. It answers with all that it then holds."""
    tracker = None
    if (message := channel.receive())[0] == "preload":
        _, libraries, root, registry = message
        os.chdir(root)
        watch_seeding()
        tracker = Tracker(root, Registry.of(registry), spool)
        tracker.install()
        for name in libraries:
            with suppress(Exception):
                import_module(name)
        channel.send((tracker.holds_user_code(), list({name.partition(".")[0] for name in list(sys.modules)})))
        message = channel.receive()
    return WorkerContext(channel, Setup(*message[1:]), spool, tracker)
