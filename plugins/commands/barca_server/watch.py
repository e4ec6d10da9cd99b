"""`barca watch`."""

import gc

from barca_core.model.commands import SET, Command, Option, Reply
from barca_core.service.call import Call
from barca_core.service.session import Session

_PASSED_ON = (
    Option("--partition", "Only these keys. JSON works too.", "DIM=A,B", "each"),
    SET,
    Option("--output -o", "What to print after each run.", "path|value", choices=("path", "value")),
    Option("--jobs -j", "The most workers to use. Default: the cores.", "N", "count"),
    Option("--fail-fast", "Stop a run at the first step that fails."),
)


def _watch(call: Call) -> Reply:
    from barca_server.watch_loop import WatchLoop

    _refuse_misspellings(call)
    flags = []
    for name in (*[option.name for option in _PASSED_ON], "env", "json", "pretty"):
        value, flag = call.options[name], f"--{name.replace('_', '-')}"
        given = value if isinstance(value, list) else [value] if value else []
        flags += [flag if each is True else f"{flag}={each}" for each in given]
    gc.freeze()
    gc.enable()
    WatchLoop(call, flags).run_forever()


def _refuse_misspellings(call: Call) -> None:
    """A mistake in a pipeline is worth waiting on. One in the command line is not."""
    targets, files = call.targets_and_files()
    with Session(call.project, call.host, files) as session:
        if not session.graph.problems:
            for name in session.graph.expand(targets):
                session.graph.find(name)


COMMAND = Command(
    "Keep a target up to date: run again whatever an edit to code or to a file that it reads makes stale.",
    _watch,
    "[TARGET[,TARGET]] [FILES]...",
    _PASSED_ON,
    examples=("barca watch  # every asset", "barca watch report -o value", "barca watch sales --partition region=emea"),
)
