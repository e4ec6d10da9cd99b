"""Finds what a step could change: the project's module-level values and the libraries that its function can get at."""

import gc
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache, partial
from opcode import opmap
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any, Protocol

from barca_core.model.nodes import Module
from barca_core.plugin.state import UNKNOWN, LibraryState
from barca_core.worker.isolation.generators import Generators
from barca_core.worker.isolation.snapshot import Snapshot

CONSTANTS = frozenset((type(None), bool, int, float, complex, str, bytes, range, object))
_CACHED_FUNCTION = type(lru_cache(abs))
# These hold others, and can't be given new ones.
_WRAPPERS = (tuple, frozenset, partial, property, cached_property, classmethod, staticmethod, MethodType)
_STORES_GLOBAL = frozenset((opmap["STORE_GLOBAL"], opmap["DELETE_GLOBAL"]))
_STORES_ATTRIBUTE = frozenset((opmap["STORE_ATTR"], opmap["DELETE_ATTR"]))
_STORES = _STORES_GLOBAL | _STORES_ATTRIBUTE | {opmap["STORE_SUBSCR"]}
_IMPORT = opmap["IMPORT_NAME"]
# With one of these, code can get at names that it doesn't mention.
_REFLECTION = frozenset(
    ("__builtins__", "__dict__", "__globals__", "__import__", "delattr", "eval", "exec", "globals", "setattr", "vars")
)
# With one of these, it can get at any module.
_ANY_MODULE = frozenset(("__globals__", "__import__", "eval", "exec", "globals", "import_module", "modules"))
# What following a function or comparing this many bytes costs, in items compared.
_ITEMS_PER_FUNCTION = 100
_BYTES_PER_ITEM = 64


class ReachHost(Protocol):
    """What a `Reach` needs to know of its process."""

    modules: Mapping[str, Module]
    generators: Generators

    def state_of(self, package: str) -> LibraryState: ...

    def watch_memo(self, function: FunctionType, *, cached: bool) -> bool:
        """Whether the function is a memo or has a lazy load, which will then report when it is filled."""


class Reach:
    """All that can be reached from some functions and values, with a snapshot of the parts that can change.

    It errs towards more: any attribute whose name appears in the code counts as used, on any module.
    """

    def __init__(self, process: ReachHost, limit: float, seen: Mapping[int, object] = {}) -> None:
        """Past `limit` items it only looks for memos and generators. What is in `seen` is another's to compare."""
        self.snapshot = Snapshot()
        # The libraries that it reaches, each with its settings as they were then.
        self.libraries: dict[LibraryState, object] = {}
        self.has_memo = False
        # Whether all that it reaches can be compared, and whether the project's values have all fitted in the limit.
        self.visible = self.complete = True
        self.seen: dict[int, object] = {}
        self.caches: list[Any] = []
        self._process = process
        self._limit = limit
        self._others = seen
        self._waiting: deque[Any] = deque()
        self._states: dict[str, LibraryState] = {}
        self._names: set[str] = set()
        self._modules: list[ModuleType] = []
        self._library_classes: list[type] = []
        # The libraries' containers that are not compared yet, and the ids of the attributes of libraries' objects.
        self._containers: list[object] = []
        self._parts: set[int] = set()
        # Modules, classes and functions, which are compared only if some code assigns to an attribute.
        self._owners: list[Any] = []
        self._stores_attribute = False
        # The names in the import statements of its functions, until those have run.
        self._imports: set[str] = set()

    def doubt(self) -> str:
        """Why comparing can't show that a step has changed nothing, or "" if it can."""
        if not (self.visible and self.complete):
            return "it reaches a value that is opaque" if self.complete else "it reaches too much to compare"
        for package, state in self._states.items():
            if not state.vouched:
                return f"no plugin vouches for {package}"
            if names := state.stateful_names & self._names:
                return f"it may use {min(names)} of {package}"
        return ""

    def add(self, values: Iterable[object] = ()) -> None:
        """Take in these too, and any module that one of its functions has imported since."""
        self._waiting += values
        resolved = -1
        while self._waiting or resolved != len(self._names) + len(self._modules):
            while self._waiting:
                value = self._waiting.popleft()
                if type(value) not in CONSTANTS and (key := id(value)) not in self.seen and key not in self._others:
                    self.seen[key] = value
                    try:
                        self._visit(value)
                    except Exception:
                        # A proxy or a lazy object may refuse to be looked at.
                        self.visible = False
            resolved = len(self._names) + len(self._modules)
            if self._imports or self._modules:
                self._follow_modules()
            for kind in self._library_classes:
                named = (vars(kind)[name] for name in self._names.intersection(vars(kind)) if name[:1] != "_")
                self._follow(each for each in named if type(each) in (dict, list, set) and self._is_new(each))
        while self._stores_attribute and self._owners:
            self.snapshot.add_mapping(partial(vars, self._owners.pop()))

    def compare_containers(self) -> None:
        """Costly, and needed only in a process that goes on although it reaches opaque values."""
        while self._containers:
            from barca_core.worker.isolation.containers import content_reader

            if read := content_reader(self._containers.pop()):
                self.snapshot.add_content(read)

    def add_library(self, module: object) -> LibraryState:
        package = str(module).partition(".")[0].lstrip("_")
        state = self._states[package] = self._process.state_of(package)
        if state not in self.libraries:
            self.libraries[state] = state.settings()
            self._follow(state.held())
        return state

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._function(value)
        elif issubclass(kind, ModuleType):
            self._module(value)
        elif issubclass(kind, type):
            self._class(value)
        elif kind is _CACHED_FUNCTION:
            self._cached_function(value)
        elif kind is CellType:
            self._follow(self.snapshot.add_mapping(lambda: dict(enumerate(gc.get_referents(value)))))
        else:
            self._instance(value)

    def _follow(self, values: Iterable[object]) -> None:
        self._waiting += [value for value in values if type(value) not in CONSTANTS]

    def _is_new(self, value: object) -> bool:
        return (key := id(value)) not in self.seen and key not in self._others

    def _has_room(self, size: int) -> bool:
        if self.snapshot.size + size > self._limit:
            self.complete = False
        return self.snapshot.size + size <= self._limit

    def _function(self, function: FunctionType) -> None:
        scope, code = function.__globals__, function.__code__
        attributes = vars(function)
        if scope.get("__name__") not in self._process.modules:
            self.add_library(scope.get("__name__"))
            self._names.add(code.co_name)
            # A decorator's wrapper leads back to the project.
            cells = gc.get_referents(*function.__closure__ or ())
            self._follow(each for each in cells if type(each) is FunctionType)
            self._follow(attributes.values() if "__wrapped__" in attributes else ())
            return
        self._owners.append(function)
        self._waiting += *(function.__closure__ or ()), function.__defaults__, function.__kwdefaults__
        self._waiting += attributes.values()
        codes, names, operations = [code], set[str](), set[int]()
        for each in codes:
            codes += [constant for constant in each.co_consts if type(constant) is CodeType]
            if each.co_names:
                names.update(each.co_names)
                operations.update(own := each.co_code[::2])
                if _IMPORT in own:
                    self._imports.update(_imported_by(each, str(scope.get("__package__") or "")))
            elif each.co_freevars:
                operations.update(each.co_code[::2])
        if not names and not operations:
            return
        self.snapshot.size += _ITEMS_PER_FUNCTION
        self._has_room(0)
        self._names |= names
        reflects = not _REFLECTION.isdisjoint(names)
        self.visible &= not reflects
        if not _ANY_MODULE.isdisjoint(names):
            self._names.add("getattr")
            self._follow(sys.modules.get(name) for name in self._process.modules)
        self._stores_attribute |= reflects or not operations.isdisjoint(_STORES_ATTRIBUTE)
        if reflects or not operations.isdisjoint(_STORES_GLOBAL):
            self._compare_globals(scope)
        if not operations.isdisjoint(_STORES):
            self.has_memo |= self._process.watch_memo(function, cached=False)
        self._waiting += [scope[name] for name in names if name in scope and name[:2] != "__"]

    def _compare_globals(self, scope: dict[str, Any]) -> None:
        if id(scope) not in self.seen:
            self.seen[id(scope)] = scope
            self.snapshot.add_mapping(lambda: scope)

    def _cached_function(self, wrapper: Any) -> None:
        function = wrapper.__wrapped__
        self.has_memo = True
        self.caches.append(wrapper)
        while isinstance(function, MethodType | partial):
            function = function.__func__ if isinstance(function, MethodType) else function.func
        if type(function) is FunctionType:
            self._process.watch_memo(function, cached=True)
        # What it holds so far, which only the garbage collector can list.
        held = [each for each in gc.get_referents(wrapper) if each is not vars(wrapper)]
        self._follow(item for each in held for item in (each.values() if type(each) is dict else (each,)))

    def _module(self, module: ModuleType) -> None:
        self._modules.append(module)
        self._owners.append(module)
        if (name := vars(module).get("__name__")) not in self._process.modules:
            self.add_library(name)
            self.visible &= name != "builtins"

    def _follow_modules(self) -> None:
        if arrived := self._imports & sys.modules.keys():
            self._imports -= arrived
            self._follow(sys.modules[name] for name in arrived)
        for module in self._modules:
            scope = vars(module)
            own = scope.get("__name__") in self._process.modules
            computed = not self._names.isdisjoint(("getattr", "vars", "__dict__"))
            self.visible &= own or not computed
            values = [
                scope[name]
                for name in (scope if own and computed else self._names)
                if name in scope and name[:2] != "__"
            ]
            if not own:
                # The rest of a library is its plugin's to vouch for.
                values = [each for each in values if isinstance(each, ModuleType | type | dict | list | set)]
            self._follow(each for each in values if self._is_new(each))

    def _class(self, kind: type) -> None:
        self._owners.append(kind)
        if not _is_of(kind.__module__, self._process.modules):
            self.add_library(kind.__module__)
            self._names.add(kind.__name__)
            self._library_classes.append(kind)
            return
        self._follow((*kind.__bases__, type(kind)))
        # Python and the libraries that build classes keep records of their own in them.
        members = (item for item in vars(kind).items() if item[0] != "_abc_impl")
        self._follow(
            value for name, value in members if name[:2] != "__" or callable(value) or type(value) in _WRAPPERS
        )

    def _instance(self, value: Any) -> None:
        kind = type(value)
        own = _is_of(kind.__module__, self._process.modules)
        self._waiting.append(kind)
        if isinstance(value, dict | MappingProxyType):
            self._follow(self.snapshot.add_mapping(lambda: value) if self._has_room(len(value)) else ())
            self._follow([getattr(value, "default_factory", None)] if kind.__name__ == "defaultdict" else ())
        elif isinstance(value, list | set | deque):
            self._follow(self.snapshot.add_sequence(value) if self._has_room(len(value)) else ())
        elif isinstance(value, _WRAPPERS):
            parts = gc.get_referents(value)
            self._follow(parts if self._has_room(len(parts)) else ())
        elif not (own or kind is SimpleNamespace):
            return self._library_object(value)
        if own or kind is SimpleNamespace:
            self._follow(self.snapshot.add_mapping(partial(_attributes, value)))
        return None

    def _library_object(self, value: Any) -> None:
        kind = type(value)
        state = self.add_library(kind.__module__)
        if generator := state.generator(value):
            self._process.generators.add(id(value), generator)
        elif callable(value) and isinstance(name := getattr(value, "__name__", None), str):
            # A native function, a method of an object, or a decorator's result.
            self._names.add(name)
            self.add_library(getattr(value, "__module__", None) or kind.__module__)
            owner = getattr(value, "__self__", None)
            self._follow((None if isinstance(owner, ModuleType) else owner, getattr(value, "__wrapped__", None)))
        elif not self._has_room(size := value.__sizeof__() // _BYTES_PER_ITEM):
            return
        elif state.content(value) is not UNKNOWN:
            self.snapshot.add_content(partial(state.content, value), size)
        elif hasattr(kind, "__next__"):
            self.snapshot.add_content(object)
        else:
            self._opaque_object(value)

    def _opaque_object(self, value: Any) -> None:
        """Its public attributes, or all in a container that the project holds. The rest is the library's state."""
        kind = type(value)
        if is_held := _is_container(kind) and id(value) not in self._parts:
            self._containers.append(value)
        if _is_hashed_by_value(kind) or hasattr(kind, "__get__"):
            return

        def is_public(name: str) -> bool:
            return name[:1] != "_" and not (is_held and isinstance(getattr(kind, name, None), cached_property))

        self.visible = False
        public = self.snapshot.add_mapping(lambda: {k: v for k, v in _attributes(value).items() if is_public(k)})
        parts = [each for each in public if not isinstance(each, dict | list | set | deque)]
        self._parts.update(map(id, parts))
        self._follow(parts)
        self._follow(filter(self._is_generator, _attributes(value).values()))

    def _is_generator(self, value: object) -> bool:
        return bool(self._process.state_of(str(type(value).__module__).partition(".")[0]).generator(value))


def _is_container(kind: type) -> bool:
    """Then it holds the user's data, wherever it keeps that. What a client or a tokenizer holds is the library's."""
    return hasattr(kind, "__array_interface__") or (hasattr(kind, "__iter__") and hasattr(kind, "__len__"))


def _is_hashed_by_value(kind: Any) -> bool:
    """Then its instances are not meant to change, like dates, paths and compiled patterns."""
    return kind.__hash__ not in (None, object.__hash__)


def _is_of(module: object, modules: Mapping[str, Module]) -> bool:
    return type(module) is str and module in modules


def _attributes(value: object) -> dict[str, Any]:
    """Those in its `__dict__` and in its slots. No code of its class runs."""
    state: Any = object.__getstate__(value) if hasattr(value, "__slots__") else getattr(value, "__dict__", None)
    return {**(state[0] or {}), **state[1]} if type(state) is tuple else state or {}


def _imported_by(code: CodeType, package: str) -> Iterable[str]:
    """Every module that the import statements of the code may mean, and some more."""
    raw, names = code.co_code, code.co_names
    places = range(0, len(raw), 2)
    imported = names if len(names) > 255 else [names[raw[at + 1]] for at in places if raw[at] == _IMPORT]
    parents = ["", *(package.rsplit(".", up)[0] for up in range(package.count(".") + 1))]
    for module in {f"{parent}.{name}".strip(".") for parent in parents for name in imported}:
        yield from (module, module.partition(".")[0], *(f"{module}.{name}" for name in names))
