"""Turns an exception in a worker into a Fault that shows the user's frames and none of barca's."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from barca_core.model.errors import BarcaError, InfraError, UsageError
from barca_core.model.messages import Fault, FaultKind
from barca_core.values.errors import Unstorable
from barca_core.worker.context import LostInputs, WorkerContext

if TYPE_CHECKING:
    from traceback import TracebackException

_MOST_CHARACTERS = 20_000
_KINDS = {UsageError.kind: FaultKind.USAGE, InfraError.kind: FaultKind.INFRA}


class StepError(Exception):
    """barca fails the step, with a message that needs no traceback."""


class DiskFault(Exception):
    """barca can't store a result, through no fault of the step's."""


def disk_fault(error: OSError, path: str) -> DiskFault:
    from barca_core.project.project import unwritable

    return DiskFault(str(unwritable(path, error)))


def fault_of(error: BaseException, context: WorkerContext) -> Fault:
    if isinstance(error, LostInputs):
        return Fault(FaultKind.LOST, str(error), lost=error.results, absent=error.absent)
    if isinstance(error, DiskFault):
        return Fault(FaultKind.INFRA, str(error))
    if isinstance(error, StepError | Unstorable):
        return Fault(FaultKind.STEP, str(error))
    if _left_the_debugger(error):
        asked = context.setup.interactive
        return Fault(
            FaultKind.STEP, "you quit the debugger" if asked else "it reached breakpoint(), which needs a terminal"
        )
    from traceback import TracebackException

    _show_hashed_source(context)
    outline = TracebackException.from_exception(error)
    for link in _chain(outline):
        _keep_user_frames(link, context)
    if isinstance(error, BarcaError) and not outline.stack:
        return Fault(_KINDS.get(error.kind, FaultKind.STEP), str(error))
    if isinstance(error, SystemExit):
        message = f"the step called sys.exit({error.code!r})"
    else:
        lines = [line for line in outline.format_exception_only() if not line.startswith(" ")]
        message = lines[0].strip() if lines else type(error).__name__
    return Fault(FaultKind.STEP, _bounded(message), _bounded("".join(outline.format()).rstrip()))


def _left_the_debugger(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        from traceback import walk_tb

        # From Python 3.14, the debugger of `breakpoint()` quits by calling `sys.exit`.
        return any(frame.f_globals.get("__name__") == "pdb" for frame, _ in walk_tb(error.__traceback__))
    return type(error).__name__ == "BdbQuit"


def _chain(first: "TracebackException") -> Iterator["TracebackException"]:
    waiting = [first]
    while waiting:
        link = waiting.pop()
        yield link
        waiting += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))


def _keep_user_frames(link: "TracebackException", context: WorkerContext) -> None:
    import sys

    packages = [
        module for name, module in list(sys.modules.items()) if name.partition("_")[0] == "barca" and "." not in name
    ]
    ours = tuple(
        folder + os.sep
        for module in packages
        if module.__name__ not in context.modules
        for folder in getattr(module, "__path__", ())
    )
    frames = [frame for frame in link.stack if not frame.filename.startswith((*ours, "<frozen importlib"))]
    # What comes before the project's first frame is the machinery that called it: importlib, or asyncio.
    files = _project_files(context)
    first = next((place for place, frame in enumerate(frames) if frame.filename in files), 0)
    link.stack[:] = frames[first:]
    for frame in link.stack:
        frame.filename = frame.filename.removeprefix(context.setup.root + os.sep)


def _project_files(context: WorkerContext) -> set[str]:
    return {os.path.join(context.setup.root, module.path) for module in context.modules.values()}


def _show_hashed_source(context: WorkerContext) -> None:
    """A file may have been edited since the run began, or not exist on this machine."""
    import linecache
    from importlib.util import decode_source

    for module in context.modules.values():
        path = os.path.join(context.setup.root, module.path)
        if module.code and len(linecache.cache.get(path, ())) != 4:
            lines = [f"{line}\n" for line in decode_source(module.source).split("\n")]
            linecache.cache[path] = len(module.source), None, lines, path


def _bounded(text: str) -> str:
    half = _MOST_CHARACTERS // 2
    text = text if len(text) <= _MOST_CHARACTERS else f"{text[:half]}\n...\n{text[-half:]}"
    return text.encode(errors="backslashreplace").decode()


def post_mortem(error: BaseException, context: WorkerContext) -> None:
    import pdb
    import traceback

    print(*traceback.format_exception_only(error), sep="", end="")
    files, start = _project_files(context), error.__traceback__
    while start and start.tb_frame.f_code.co_filename not in files:
        start = start.tb_next
    pdb.post_mortem(start or error.__traceback__)
