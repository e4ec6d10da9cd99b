"""Watches the children that `multiprocessing` starts as fresh interpreters, as it does by default on macOS."""

import os
from collections.abc import Mapping, Sequence
from functools import wraps
from types import ModuleType
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model.nodes import Module, Node
from barca_core.tracking.recorder import Recorder


def patch(module: ModuleType, recorder: Recorder) -> None:
    prepare = module.get_preparation_data

    @wraps(prepare)
    def with_watcher(name: str) -> Any:
        # The child unpickles all of this before it runs anything, and ignores an entry that it doesn't know.
        return {**prepare(name), "barca": _Orders(recorder)} if recorder.active else prepare(name)

    vars(module).update(get_preparation_data=with_watcher)


class _Orders:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        recorder = self._recorder
        modules = [module._replace(code=b"") for module in recorder.stack.modules.values()]
        spool = DupFd(recorder.quietly(recorder.spool))
        return _watch, (
            spool,
            recorder.root,
            dict(recorder.environ),
            modules,
            recorder.ignore_env,
            recorder.node,
            recorder.registry,
        )


def _watch(
    spool: Any,
    root: str,
    environ: Mapping[str, str],
    modules: Sequence[Module],
    ignore_env: Sequence[str],
    node: Node | None,
    registry: Registry,
) -> None:
    from barca_core.tracking.tracker import Tracker

    tracker = Tracker(root, registry)
    tracker.install()
    tracker.start(environ, modules, ignore_env, ())
    tracker.report_to(os.fdopen(spool.detach(), "wb", buffering=0), node)
