"""Passes events to the plugins that listen, through pluggy. Only a run that has listeners imports this."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from inspect import signature
from types import SimpleNamespace
from typing import Any

import pluggy

from barca_core.host.entry_points import EntryPoint
from barca_core.host.hooks import HookImplementation
from barca_core.host.registry import PluginFault
from barca_core.model.events import Event
from barca_core.project.project import Project, find_project


class EventDispatcher:
    """Calls every listener with each event, in pluggy's order, and keeps one that raises from affecting the rest.

    A server's runs use it from several threads, each for its own run.
    """

    def __init__(self, listeners: Sequence[tuple[EntryPoint, HookImplementation]]) -> None:
        # For each run in progress, the first fault of each plugin.
        self._faults: dict[str, dict[EntryPoint, PluginFault]] = {}
        self._manager = pluggy.PluginManager("barca")
        # pluggy calls the last one first.
        for number, (point, listener) in reversed(list(enumerate(listeners))):
            options = listener.options._replace(specname=None)
            guarded = pluggy.HookimplMarker("barca")(**options._asdict())(self._guarded(point, listener))
            self._manager.register(SimpleNamespace(barca_event=guarded), f"{point.name} {number}")

    def notify(self, event: Event, project: Project | None = None) -> list[PluginFault]:
        """Returns the faults of the plugins that have just raised for the first time in this event's run.

        Events of no run count as a run each. Without a project, it is that of the current folder.
        """
        run_id, is_last = event["run_id"], event["type"] == "run_finished"
        faults = self._faults.setdefault(run_id, {}) if run_id else {}
        reported = len(faults)
        self._manager.hook.barca_event(event=event, project=project or find_project(), faults=faults)
        if is_last:
            del self._faults[run_id]
        return list(faults.values())[reported:]

    @staticmethod
    def _guarded(point: EntryPoint, listener: HookImplementation) -> Callable[..., Any]:
        """The listener, made to note an error in `faults`. pluggy would stop at it, and skip those after it."""
        parameters = signature(listener.function).parameters
        takes_event, takes_project = bool(parameters.keys() - {"project"}), "project" in parameters

        def function(event: Event, project: Project) -> Any:
            arguments = [event] if takes_event else []
            return listener.function(*arguments, project=project) if takes_project else listener.function(*arguments)

        def call(event: Event, project: Project, faults: dict[EntryPoint, PluginFault]) -> None:
            with _noting(point, faults):
                function(event, project)

        def wrap(event: Event, project: Project, faults: dict[EntryPoint, PluginFault]) -> Generator[None, Any, Any]:
            wrapper = None
            with _noting(point, faults):
                next(wrapper := function(event, project))
            outcome = yield
            if wrapper:
                with _noting(point, faults), suppress(StopIteration):
                    wrapper.send(outcome)
            return outcome

        return wrap if listener.options.wrapper or listener.options.hookwrapper else call


@contextmanager
def _noting(point: EntryPoint, faults: dict[EntryPoint, PluginFault]) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        faults.setdefault(point, PluginFault.of(point, "failed on an event", error))
