"""Loads the installed plugins. One that fails is recorded, and stops only the commands that need it."""

import os
from collections.abc import Collection, Mapping
from functools import cached_property, reduce
from importlib import import_module
from typing import TYPE_CHECKING, Any

from barca_core.host.entry_points import EntryPoint, entry_points
from barca_core.host.hooks import API_VERSION, EVENT_HOOK, PROVIDER_HOOKS, HookImplementation, implementations
from barca_core.host.interfaces import Options
from barca_core.host.registry import Entry, PluginFault, Registry
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.events import Event
from barca_core.model.providers import Provider
from barca_core.project.debug_log import DEBUG, debug
from barca_core.project.project import Project

if TYPE_CHECKING:
    from barca_core.host.listeners import EventDispatcher

_KINDS = {hook: kind for kind, hook in PROVIDER_HOOKS.items()}


class Host:
    """The plugins of one project: what they provide, in `registry`, and those that listen to events."""

    def __init__(self, disabled: Collection[str], options: Mapping[str, Options]) -> None:
        self.installed = entry_points()
        self.disabled = disabled
        self.options = options
        self._listeners: list[tuple[EntryPoint, HookImplementation]] = []
        self._server_listeners: list[tuple[EntryPoint, HookImplementation]] = []
        entries: list[Entry] = []
        faults: list[PluginFault] = []
        for point in self.installed:
            if point.name not in disabled:
                try:
                    entries += self._load(point)
                except Exception as error:
                    faults.append(PluginFault.of(point, "failed to load", error))
        self.registry = Registry(entries, options, faults)
        # Whether some listener wants an event for each step, which takes time where there are many keys.
        self.hears_steps = bool(self._listeners)
        for provider in self.registry.providers("listener"):
            if provider.name in options or any(map(os.environ.get, provider.claims)):
                self._add_listener(provider, faults)
        if DEBUG:
            debug(
                "plugins", f"{len(entries)} providers and {len(self._listeners)} listeners; disabled: {list(disabled)}"
            )
        self._check_names()

    @property
    def listening(self) -> bool:
        return bool(self._listeners)

    @property
    def hears_server(self) -> bool:
        """Whether some listener wants the events that belong to no run."""
        return bool(self._server_listeners)

    def notify(self, event: Event, project: Project) -> list[PluginFault]:
        """Pass an event to the listeners. Returns what the caller should warn of, which is once a run for each."""
        of_runs, of_server = self._dispatchers
        return (of_server if event["run_id"] is None else of_runs).notify(event, project)

    @cached_property
    def _dispatchers(self) -> tuple["EventDispatcher", "EventDispatcher"]:
        from barca_core.host.listeners import EventDispatcher

        return EventDispatcher(self._listeners), EventDispatcher(self._server_listeners)

    def _load(self, point: EntryPoint) -> list[Entry]:
        module, _, path = point.target.partition(":")
        plugin: object = reduce(getattr, filter(None, path.split(".")), import_module(module))
        if (version := getattr(plugin, "BARCA_API", API_VERSION)) != API_VERSION:
            raise ImportError(f"it is written for plugin API {version}, and this barca has API {API_VERSION}")
        found = list(implementations(plugin))
        entries = [
            Entry(_KINDS[each.hook], _checked(each.hook, provider), point.name, point.distribution)
            for each in found
            if each.hook != EVENT_HOOK
            for provider in each.function() or ()
        ]
        self._listeners += [(point, each) for each in found if each.hook == EVENT_HOOK]
        return entries

    def _add_listener(self, provider: Provider, faults: list[PluginFault]) -> None:
        """A mistake in its settings is raised like any other in barca.toml."""
        entry = self.registry.entry("listener", provider.name)
        point = EntryPoint(entry.plugin, provider.target, entry.distribution)
        try:
            found = implementations(self.registry.build("listener", provider.name))
            listeners = [(point, each) for each in found if each.hook == EVENT_HOOK]
            self._listeners += listeners
            if "server_events" in provider.traits:
                self._server_listeners += listeners
            self.hears_steps |= "no_step_events" not in provider.traits
        except UsageError:
            raise
        except Exception as error:
            faults.append(PluginFault.of(point, "failed to load", error))

    def _check_names(self) -> None:
        known = {point.name for point in self.installed} | {entry.provider.name for entry in self.registry.entries}
        for name in (*self.disabled, *self.options):
            if name not in known:
                otherwise = f"Install it, or remove it there. Installed: {', '.join(sorted(known))}."
                message = f"barca.toml: [plugins] names '{name}', which is not installed."
                raise UsageError(message, did_you_mean(name, known, otherwise))


def _checked(hook: str, given: Any) -> Provider:
    """A mistake here would otherwise show far from its plugin, or not at all."""
    if not isinstance(given, tuple):
        raise TypeError(f"{hook} must return a list of Providers")
    name, target, claims, priority, traits = provider = Provider(*given)
    if not isinstance(name, str) or not isinstance(priority, int | float):
        raise TypeError(f"the name of {name!r} must be a string, and its priority a number")
    if not isinstance(target, str) or (":" not in target and _KINDS[hook] != "library"):
        raise TypeError(f'the target of {name!r} must be a string like "package.module:Class"')
    for texts in (claims, traits):
        if texts and (isinstance(texts, str) or not all(isinstance(each, str) for each in texts)):
            raise TypeError(f'the claims and traits of {name!r} must be tuples of strings, like ("a",)')
    return provider
