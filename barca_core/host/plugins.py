"""Loads the installed plugins. One that fails is recorded, and stops only the commands that need it."""

from collections.abc import Collection, Mapping
from functools import reduce
from importlib import import_module

import pluggy

from barca_core.host.entry_points import EntryPoint, entry_points
from barca_core.host.hooks import API_VERSION, Hooks
from barca_core.host.interfaces import Options
from barca_core.host.registry import HOOKS, Entry, Fault, Registry
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.events import Event
from barca_core.model.providers import Provider


class Host:
    def __init__(self, disabled: Collection[str], options: Mapping[str, Options]) -> None:
        self.installed = entry_points()
        self.disabled = disabled
        self.options = options
        self._manager = pluggy.PluginManager("barca")
        self._manager.add_hookspecs(Hooks)
        self._points: dict[str, EntryPoint] = {}
        entries: list[Entry] = []
        faults: list[Fault] = []
        for point in self.installed:
            if point.name not in disabled:
                try:
                    entries += self._register(point)
                except Exception as error:
                    self._drop(f"{point.distribution}:{point.name}")
                    faults.append(Fault(point.name, point.distribution, f"failed to load: {_summary(error)}"))
        self.registry = Registry(entries, options, faults)
        self._check_names()

    @property
    def listening(self) -> bool:
        return bool(self._manager.hook.barca_event.get_hookimpls())

    def notify(self, event: Event) -> list[Fault]:
        """Pass an event to the listeners. One that raises is dropped, so that it can't fail the run."""
        faults = []
        for hook in self._manager.hook.barca_event.get_hookimpls():
            try:
                hook.function(*[event][: len(hook.argnames)])
            except Exception as error:
                point = self._points[hook.plugin_name]
                self._drop(hook.plugin_name)
                faults.append(Fault(point.name, point.distribution, f"failed on an event: {_summary(error)}"))
        return faults

    def _register(self, point: EntryPoint) -> list[Entry]:
        module, _, path = point.target.partition(":")
        plugin: object = reduce(getattr, filter(None, path.split(".")), import_module(module))
        if (version := getattr(plugin, "BARCA_API", API_VERSION)) != API_VERSION:
            raise ImportError(f"it is written for plugin API {version}, and this barca has API {API_VERSION}")
        name = f"{point.distribution}:{point.name}"
        self._points[name] = point
        self._manager.register(plugin, name)
        self._manager.check_pending()
        return [
            Entry(kind, Provider(*provider), point.name, point.distribution)
            for kind, hook_name in HOOKS.items()
            for hook in getattr(self._manager.hook, hook_name).get_hookimpls()
            if hook.plugin is plugin
            for provider in hook.function() or ()
        ]

    def _drop(self, name: str) -> None:
        if self._manager.has_plugin(name):
            self._manager.unregister(name=name)

    def _check_names(self) -> None:
        known = {point.name for point in self.installed} | {entry.provider.name for entry in self.registry.entries}
        for name in (*self.disabled, *self.options):
            if name not in known:
                raise UsageError(
                    f"barca.toml: [plugins] names '{name}', which is not installed.",
                    did_you_mean(
                        name, known, f"Install it, or remove it there. Installed: {', '.join(sorted(known))}."
                    ),
                )


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
