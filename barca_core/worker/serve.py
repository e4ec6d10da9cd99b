"""A worker's life: take the setup, then do one job after another until it is told to stop."""

import gc
import os
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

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
    """A worker that is started early gets ready while it waits, and keeps the variables that its libraries set."""
    tracker = None
    if (message := channel.receive())[0] == "preload":
        tracker = _enter(spool, *message[2:])
        if (libraries := message[1]) is not None:
            for name in libraries:
                with suppress(Exception):
                    import_module(name)
            tracker.get_ready()
            channel.send((tracker.holds_user_code(), list({name.partition(".")[0] for name in list(sys.modules)})))
        message = channel.receive()
    setup = Setup(*message[1:])
    return WorkerContext(
        channel, setup, tracker or _enter(spool, setup.root, setup.environ, setup.path, setup.registry)
    )


def _enter(
    spool: EventSpool | None, root: str, environ: Mapping[str, str], path: Sequence[str], registry: Any
) -> Tracker:
    """Take on the command's surroundings, and begin to watch them."""
    sys.path[:] = path
    del sys.argv[1:]
    os.chdir(root)
    if os.environ != environ:
        os.environ.clear()
        os.environ.update(environ)
        time.tzset()
    tracker = Tracker(root, Registry.of(registry), spool)
    tracker.install({"random": watch_seeding})
    return tracker
