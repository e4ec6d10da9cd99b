"""Finds the module-level values that a step's function can reach, and that it could change."""

import sys
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from opcode import opmap
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from barca_core.model.nodes import Module
from barca_core.worker.snapshots import Snapshot, of_library_object

# Every step pays for comparing these. Once this many items are copied, other containers are known by their length.
_BUDGET = 2000
_COST_OF_CONTAINER = 10
_MOST_FUNCTIONS = 200
_CONSTANTS = frozenset((type(None), bool, int, float, str, bytes, frozenset, range))
_CONTAINERS = (dict, list, set, deque, bytearray)
_ITERATOR_MODULES = ("builtins", "itertools", "_csv")
_STORE_GLOBAL, _STORE_ATTR = opmap["STORE_GLOBAL"], opmap["STORE_ATTR"]
# These change a library's settings, for all the code that runs afterwards.
_SETTINGS = frozenset(("getcontext", "setcontext", "set_option", "set_printoptions", "seterr", "setlocale"))


class Lasting:
    def __init__(self) -> None:
        self.snapshots: list[Snapshot] = []
        # The number of misses of each `lru_cache`.
        self.misses: list[Snapshot] = []
        # The modules of the functions that it reaches.
        self.modules: set[str] = set()
        self.changes_settings = False
        # It reaches an iterator, whose position can be neither seen nor put back.
        self.uses_up = False
        # It reaches a library's wrapper or flag, which may remember that a change has been made.
        self.hides_state = False


class Search:
    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules = modules
        # By id, what is known to reach nothing of the kind.
        self._barren: dict[int, object] = {}

    def below(self, function: object) -> Lasting | None:
        if id(function) in self._barren:
            return None
        self._seen: dict[int, object] = {}
        self._pending: deque[tuple[str, Any]] = deque([("", function)])
        self._budget, self._functions = _BUDGET, 0
        self._found = Lasting()
        while self._pending and self._functions < _MOST_FUNCTIONS:
            name, value = self._pending.popleft()
            if type(value) not in _CONSTANTS and id(value) not in self._seen and id(value) not in self._barren:
                self._seen[id(value)] = value
                self._visit(name, value)
        found = self._found
        if found.snapshots or found.changes_settings or found.uses_up:
            return found
        if not (found.misses or found.hides_state or self._pending):
            self._barren.update(self._seen)
        return None

    def _visit(self, name: str, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._function(value)
        elif issubclass(kind, _CONTAINERS) and self._is_plain(kind):
            self._container(name, value)
        elif issubclass(kind, tuple):
            self._follow(name, value if len(value) < self._budget else ())
        elif issubclass(kind, type):
            if value.__module__ in self._modules:
                self._attributes(value, self._is_plain(value))
                self._follow(name, value.__bases__)
        elif kind in (MethodType, classmethod, staticmethod):
            self._follow(name, (value.__func__, getattr(value, "__self__", None)))
        elif kind is partial:
            self._follow(name, (value.func, value.args, *value.keywords.values()))
        elif kind is property:
            self._follow(name, (value.fget, value.fset))
        elif kind.__module__ in self._modules or kind.__name__ in ("SimpleNamespace", "Namespace"):
            self._follow(name, (kind,))
            if kind.__dictoffset__ and self._is_plain(kind):
                self._container(name, object.__getattribute__(value, "__dict__"), of_attributes=True)
        elif kind is cached_property:
            self._follow(name, (value.func,))
        elif kind.__name__ == "_lru_cache_wrapper":
            self._wrapper(value)
        elif kind.__module__ in _ITERATOR_MODULES and hasattr(kind, "__next__"):
            self._found.uses_up = True
        elif snapshot := of_library_object(name, value):
            self._found.snapshots.append(snapshot)
        elif kind.__module__ == "threading" or (callable(value) and kind.__module__ != "builtins"):
            self._found.hides_state = True

    def _is_plain(self, kind: type) -> bool:
        """A library that a class inherits from, or `enum`, keeps its own records in it."""
        tops = {base.__module__.partition(".")[0] for base in kind.__mro__ if base.__module__ not in self._modules}
        return "enum" not in tops and tops - {"pydantic", "pydantic_settings"} <= sys.stdlib_module_names

    def _wrapper(self, wrapper: Any) -> None:
        if callable(info := getattr(wrapper, "cache_info", None)):
            self._found.misses.append(Snapshot("", info().misses, lambda: info().misses))
        self._found.hides_state |= not info
        self._follow("", (wrapper.__wrapped__,))

    def _follow(self, name: str, values: Iterable[object]) -> None:
        self._pending += ((name, value) for value in values)

    def _container(self, name: str, value: Any, of_attributes: bool = False) -> None:
        if self._budget <= 0:
            return
        whole = len(value) < self._budget
        self._budget -= _COST_OF_CONTAINER + len(value) * whole
        self._found.snapshots.append(Snapshot.of_container(name, value, whole))
        if whole and of_attributes:
            self._pending += value.items()
        elif whole:
            self._follow(name, value.values() if isinstance(value, dict) else value)

    def _attributes(self, owner: Any, plain: bool = True) -> None:
        if plain:
            self._found.snapshots.append(Snapshot.of_attributes(owner))
        items = vars(owner).items()
        self._pending += (item for item in items if (plain and item[0][:2] != "__") or type(item[1]) is FunctionType)

    def _function(self, function: FunctionType) -> None:
        scope = function.__globals__
        if scope.get("__name__") not in self._modules:
            if getattr(vars(function).get("__wrapped__"), "__module__", "") in self._modules:
                self._wrapper(function)
            return
        self._found.modules.add(scope["__name__"])
        self._functions += 1
        codes = [function.__code__]
        names: set[str] = set()
        operations = b""
        for code in codes:
            codes += [each for each in code.co_consts if type(each) is CodeType]
            names.update(code.co_names)
            operations += code.co_code[::2]
        self._found.changes_settings |= not _SETTINGS.isdisjoint(names)
        sets = _STORE_ATTR in operations or "setattr" in names
        if _STORE_GLOBAL in operations:
            self._found.snapshots.append(Snapshot.of_globals(scope, names))
        scopes = [scope]
        for each in scopes:
            for name in sorted(names & each.keys()):
                value = each[name]
                if type(value) is not ModuleType:
                    self._pending.append((name, value))
                    if sets and type(value) is FunctionType:
                        self._attributes(value)
                elif value.__name__ in self._modules and not any(vars(value) is other for other in scopes):
                    scopes.append(vars(value))
                    if sets:
                        self._found.snapshots.append(Snapshot.of_globals(vars(value), names))
        self._captured(function)

    def _captured(self, function: FunctionType) -> None:
        code = function.__code__
        if function.__defaults__:
            self._pending += zip(code.co_varnames[: code.co_argcount][::-1], function.__defaults__[::-1], strict=False)
        self._pending += (function.__kwdefaults__ or {}).items()
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if snapshot := Snapshot.of_cell(name, cell):
                self._found.snapshots.append(snapshot)
                self._pending.append((name, cell.cell_contents))
