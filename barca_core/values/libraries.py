"""Finds the plugin that knows a value's library, and converts tables between libraries."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib import import_module
from typing import Any, cast

from barca_core.host.registry import Registry
from barca_core.model.errors import BarcaError, InfraError, UsageError
from barca_core.model.nodes import Reader
from barca_core.model.serializing import COMMON_TABLE, DEFAULT_TABLE, Unfit
from barca_core.plugin.tables import CommonTableType, LibraryValues, TableType, require_version
from barca_core.values.errors import Unstorable, type_name

_OR_ANNOTATE = "Or annotate the parameter with another type of table."


class DataLibraries:
    """The plugins for data libraries. Each is imported when a value or a reader of its library is first met."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._providers = {provider.name: provider for provider in registry.providers("table") if provider.claims}
        self._by_reader: dict[Reader, TableType] = {}
        self._by_class: dict[type, TableType | None] = {}
        self._by_package: dict[str, LibraryValues] = {}
        # The modules of the types of table that `_lazy_in_use` has not met yet.
        self._awaited = {claim.rpartition(".")[0] for provider in self._providers.values() for claim in provider.claims}
        self._lazy: dict[Reader, TableType] = {}

    @cached_property
    def default_reader(self) -> Reader:
        return self._in_role(DEFAULT_TABLE)

    @cached_property
    def common(self) -> CommonTableType:
        """The type of table that all others are converted through."""
        if not (reader := self._in_role(COMMON_TABLE)):
            raise UsageError(
                "No plugin provides the type of table that all others are converted through.",
                "`barca plugins` lists what is loaded and what is disabled.",
            )
        return cast(CommonTableType, self.table_type(reader))

    def readers(self) -> list[Reader]:
        return list(self._providers)

    def table_type(self, reader: Reader) -> TableType:
        if reader not in self._by_reader:
            _import_library(self._registry.entry("table", reader).provider.claims[0])
            table_type: TableType = self._registry.load("table", reader)(reader)
            if table_type.requires:
                require_version(*table_type.requires)
            self._by_reader[reader] = table_type
        return self._by_reader[reader]

    def type_of(self, value: object) -> TableType | None:
        kind = type(value)
        if kind not in self._by_class:
            claimants = (p.name for p in self._providers.values() if any(is_claimed(kind, c) for c in p.claims))
            self._by_class[kind] = self.table_type(reader) if (reader := next(claimants, None)) else None
        return self._by_class[kind]

    def values_of(self, value: object) -> LibraryValues:
        return self._values_in(str(type(value).__module__))

    def _values_in(self, dotted_name: str) -> LibraryValues:
        package = dotted_name.partition(".")[0]
        if package not in self._by_package:
            names = (provider.name for provider in self._registry.providers("library") if package in provider.claims)
            parts = filter(None, (self._registry.library_part(name, "values") for name in names))
            self._by_package[package] = part.VALUES if (part := next(parts, None)) else LibraryValues()
        return self._by_package[package]

    def is_lazy(self, value: object) -> bool:
        table_type = self.type_of(value)
        return table_type is not None and table_type.lazy

    def collected(self, value: Any) -> Any:
        """A lazy table's rows, or any other value as it is."""
        table_type = self.type_of(value)
        return table_type.collect(value) if table_type and table_type.lazy else value

    @contextmanager
    def eager(self, table: Any) -> Iterator[tuple[TableType, Any]]:
        """A table's rows with their type, for work that may find that they have no form in Arrow."""
        table = self.collected(table)
        try:
            yield self.type_of(table) or self.common, table
        except Unfit as unfit:
            raise Unstorable(
                f"This {type_name(table)} can't be converted to another type of table: {unfit}. "
                f"Annotate the parameter as {type_name(table)}, or give the column one plain type."
            ) from None

    def rows(self, table: Any, limit: int | None) -> list[dict[Any, Any]]:
        """The first rows of any table, for display."""
        with self.eager(table) as (table_type, table):
            is_common = isinstance(table_type, CommonTableType)
            return table_type.rows(self.readable(table[:limit]) if is_common else table, limit)

    def readable(self, table: Any) -> Any:
        """An Arrow table for people: a column of a library's own type, such as months kept as counts, becomes text."""

        def texts_of(extension: str, field: Any, column: Any) -> list[str | None] | None:
            try:
                return self._values_in(extension).extension_texts(field, column)
            except ImportError:
                return None

        return self.common.with_texts(table, texts_of)

    def to_arrow(self, table: Any) -> Any:
        with self.eager(table) as (table_type, table):
            return table_type.to_arrow(table)

    def convert(self, table: Any, reader: Reader) -> Any:
        """The table as `reader` asks for it, with no number changed."""
        if not (name := reader or self.default_reader):
            return table
        try:
            target = self.table_type(name)
        except InfraError as error:
            raise (error if reader else InfraError(error.message, f"{error.remediation}\n{_OR_ANNOTATE}")) from None
        if self.type_of(table) is not target:
            table = self.collected(table)
        if self.type_of(table) is target:
            return table
        converted = target.from_sibling(table)
        return target.from_arrow(self.to_arrow(table)) if converted is None else converted

    def lazy_reducers(self) -> dict[type, Callable[[Any], Any]]:
        return {table_type.table_class: table_type.reduce for table_type in self._lazy_in_use()}

    def portable(self, value: Any) -> Any:
        """What to pickle so that another process gets `value`: a lazy table travels with its rows."""
        table_type = self.type_of(value)
        return _Reduced(table_type.reduce(value)) if table_type and table_type.lazy else value

    @contextmanager
    def during_step(self, inputs: Mapping[str, Any]) -> Iterator[None]:
        """Let each type of table prepare the inputs that are its own, as by making views of them."""
        by_type: dict[TableType, dict[str, Any]] = {}
        for name in inputs:
            if table_type := self.type_of(inputs[name]):
                by_type.setdefault(table_type, {})[name] = inputs[name]
        with ExitStack() as stack:
            # Nothing here keeps an input alive once the step has let go of it.
            while by_type:
                table_type = next(iter(by_type))
                stack.enter_context(table_type.during_step(by_type.pop(table_type)))
            yield

    def end_step(self) -> None:
        """Let the lazy types of table drop any query that a step has left running."""
        for table_type in self._lazy_in_use():
            table_type.end_step()

    def _lazy_in_use(self) -> Iterable[TableType]:
        """The lazy types whose libraries have been imported. This runs after every step, so it has to be cheap."""
        if arrived := sys.modules.keys() & self._awaited:
            self._awaited -= arrived
            for name, provider in self._providers.items():
                # A plugin that can't be used says so when one of its tables is met.
                with suppress(BarcaError):
                    if any(map(_imported_class, provider.claims)) and self._registry.load("table", name).lazy:
                        self._lazy[name] = self.table_type(name)
        return self._lazy.values()

    def _in_role(self, role: str) -> Reader:
        if role not in self._registry.names("table"):
            return ""
        target = self._registry.entry("table", role).provider.target
        return next((provider.name for provider in self._providers.values() if provider.target == target), "")


# For values that are known to be Python's own, as those read from JSON are.
NO_LIBRARIES = DataLibraries(Registry([], {}))


class _Reduced:
    """Stands in for a value while it is pickled, and unpickles as that value."""

    def __init__(self, reduced: tuple[Any, ...]) -> None:
        self._reduced = reduced

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


def is_claimed(kind: type, claim: str) -> bool:
    """Whether `kind` is the class that a claim such as "package.Class" names, or a subclass. It imports nothing."""
    if any(f"{base.__module__}.{base.__qualname__}" == claim for base in kind.__mro__):
        return True
    # A class is often exported from another module than the one that defines it.
    claimed = _imported_class(claim)
    return claimed is not None and issubclass(kind, claimed)


def _imported_class(claim: str) -> type | None:
    module, _, name = claim.rpartition(".")
    claimed = getattr(sys.modules.get(module or "builtins"), "__dict__", {}).get(name)
    return claimed if isinstance(claimed, type) else None


def _import_library(claim: str) -> None:
    name = claim.partition(".")[0]
    try:
        import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise InfraError(
            f"Reading a table as {claim} needs {name}, which is not installed.", f"Run `pip install {name}`."
        ) from None
