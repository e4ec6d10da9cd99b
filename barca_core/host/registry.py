"""The providers that the plugins described, and the objects built from them on first use."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, cast

from barca_core.host.entry_points import EntryPoint
from barca_core.host.interfaces import Executor, Options, Serializer, Store
from barca_core.model.errors import BarcaError, InfraError, UsageError, did_you_mean
from barca_core.model.providers import Provider
from barca_core.model.tuples import NamedTuple

# The store that writes `.barca/artifacts/`. Any plugin may provide it, as long as it keeps blobs as plain files.
ARTIFACT_STORE = "local"


class Entry(NamedTuple):
    """A provider, with its kind and the plugin that it comes from."""

    kind: str
    provider: Provider
    plugin: str
    distribution: str


class PluginFault(NamedTuple):
    """Why a plugin could not be loaded, or what its listener raised."""

    plugin: str
    distribution: str
    error: str

    @staticmethod
    def of(point: EntryPoint, what: str, error: BaseException) -> "PluginFault":
        return PluginFault(point.name, point.distribution, f"{what}: {type(error).__name__}: {error}")

    def __str__(self) -> str:
        return f"plugin '{self.plugin}' of {self.distribution} {self.error}"


class Registry:
    """Every provider of the loaded plugins, by kind and name. It imports a provider's target on first use.

    It is plain data, so that a worker gets a copy and never loads the plugins itself.
    """

    def __init__(
        self, entries: Sequence[Entry], options: Mapping[str, Options], faults: Sequence[PluginFault] = ()
    ) -> None:
        self.entries = sorted(entries, key=lambda entry: -entry.provider.priority)
        self.options = options
        self.faults = faults
        # By format. Of several providers with one name, that of the highest priority.
        self.format_traits = {each.name: each.traits for each in self.providers("serializer")}
        self._serializers: dict[str, Serializer] = {}

    def plain(self) -> tuple[Any, ...]:
        return self.entries, self.options, self.faults

    def __reduce__(self) -> tuple[Any, ...]:
        return Registry.of, (self.plain(),)

    @staticmethod
    def of(plain: tuple[Any, ...]) -> "Registry":
        rows, options, faults = plain
        entries = [Entry(kind, Provider(*provider), *origin) for kind, provider, *origin in rows]
        return Registry(entries, options, [PluginFault(*fault) for fault in faults])

    def providers(self, kind: str) -> list[Provider]:
        """Highest priority first."""
        by_name: dict[str, Provider] = {}
        for entry in self.entries:
            if entry.kind == kind:
                by_name.setdefault(entry.provider.name, entry.provider)
        return list(by_name.values())

    def names(self, kind: str) -> list[str]:
        return [provider.name for provider in self.providers(kind)]

    def serializer(self, name: str) -> Serializer:
        if name not in self._serializers:
            self._serializers[name] = self.build("serializer", name)
        return self._serializers[name]

    def check_serializers(self) -> None:
        """Raise a clash of names or a wrong setting now, and not once a step has run."""
        for name in self.names("serializer"):
            self.entry("serializer", name)
            if name in self.options:
                self.serializer(name)

    def executor(self, name: str) -> Executor:
        return cast(Executor, self.build("executor", name))

    def store(self, name: str, uri: str, options: Options | None = None) -> Store:
        """`options` go over the store's own table."""
        return cast(Store, self.load("store", name)(uri, {**self.options.get(name, {}), **(options or {})}))

    def stores_for(self, scheme: str) -> list[str]:
        """The names of those that claim a URL's scheme, and then of those that claim any."""
        return [store.name for claim in (scheme, "*") for store in self.providers("store") if claim in store.claims]

    def packages(self) -> set[str]:
        """The top-level packages of all providers' targets."""
        return {entry.provider.target.partition(":")[0].partition(".")[0] for entry in self.entries}

    def artifact_store(self, folder: str) -> Store:
        """The store for a folder of artifacts on this machine."""
        return self.store(ARTIFACT_STORE, folder)

    def library_part(self, name: str, part: str) -> ModuleType | None:
        """The module called `part` in a library's package, or None if the plugin has no such part."""
        module = f"{self.entry('library', name).provider.target}.{part}"
        try:
            return import_module(module)
        except ModuleNotFoundError as error:
            if error.name != module:
                raise
            return None

    def load(self, kind: str, name: str) -> Any:
        """The object that a provider's target names."""
        entry = self.entry(kind, name)
        module, _, attribute = entry.provider.target.partition(":")
        try:
            return getattr(import_module(module), attribute)
        except BarcaError:
            raise
        except Exception as error:
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            remedy = f"Install the library '{missing}'." if missing else f"Reinstall {entry.distribution}."
            raise InfraError(f"The {kind} '{name}' of {entry.distribution} failed to load: {error!r}", remedy) from None

    def entry(self, kind: str, name: str) -> Entry:
        found = [entry for entry in self.entries if entry.kind == kind and entry.provider.name == name]
        if len(found) > 1:
            plugins = " and ".join(f"'{entry.plugin}' of {entry.distribution}" for entry in found)
            raise UsageError(
                f"The plugins {plugins} both provide the {kind} '{name}'.",
                f'Leave one out in barca.toml, for example: [plugins] disable = ["{found[-1].plugin}"]',
            )
        if found:
            return found[0]
        for fault in self.faults:
            if fault.plugin == name:
                raise InfraError(f"The {fault}.", f"Upgrade, reinstall or uninstall {fault.distribution}.")
        faults = "".join(f" The {fault}." for fault in self.faults)
        remedy = did_you_mean(name, self.names(kind), "`barca plugins` lists what is loaded and what is disabled.")
        raise UsageError(f"There is no {kind} '{name}'.{faults}", remedy)

    def clash(self, plugin: str) -> str | None:
        """The error that using one of a plugin's providers would give, if another plugin has taken its name."""
        try:
            for entry in self.entries:
                if entry.plugin == plugin:
                    self.entry(entry.kind, entry.provider.name)
        except UsageError as error:
            return error.message
        return None

    def build(self, kind: str, name: str) -> Any:
        """A new instance of a provider's class, given its table of settings."""
        return self.load(kind, name)(self.options.get(name, {}))
