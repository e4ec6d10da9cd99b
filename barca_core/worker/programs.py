"""Stops a step from starting a program in a root that is not the checkout, since nothing sees what a program reads."""

import os
import sys
from types import FrameType
from typing import Any

from barca_core.model.messages import OBJECTION
from barca_core.worker.context import WorkerContext
from barca_core.worker.faults import StepError

_STARTS = frozenset(("subprocess.Popen", "os.system", "os.exec"))
_GO_BETWEENS = frozenset(("subprocess", "os", "asyncio"))


def refuse_programs(context: WorkerContext) -> None:
    """Libraries may start their own helpers, and a step may start a program in another folder."""
    root = os.path.join(context.setup.root, "")

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS and _starter(sys._getframe(1)) in context.modules:
            command, folder = (arguments[1], arguments[2]) if event == "subprocess.Popen" else (arguments[:2], None)
            if os.path.join(os.path.abspath(os.fsdecode(folder or ".")), "").startswith(root) or root in str(command):
                why = "it starts a program that may read the project's files"
                context.channel.send((OBJECTION, why))
                raise StepError(why)

    sys.addaudithook(hear)


def _starter(frame: FrameType) -> str:
    """The name of the module that asked for the program."""
    while (name := str(frame.f_globals.get("__name__"))).partition(".")[0] in _GO_BETWEENS and frame.f_back:
        frame = frame.f_back
    return name
