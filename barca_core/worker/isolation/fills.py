"""Notes the values that memos are filled with, as they are at that moment."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import CodeType, FunctionType
from typing import Any

from barca_core.model.nodes import Module
from barca_core.worker.isolation.reach import CONSTANTS, Reach

# A step that fills more than this is not loading anything. Its process ends if it keeps any of the rest.
_MOST_CONSTANTS = 1_000_000
_MOST_OBJECTS = 10_000
_MOST_WITH_DRAWS = 20

Scope = Callable[[], AbstractContextManager[None]]


class MemoFills:
    """The values that the running step has put into a `functools.cache` or a lazy load, which report them here."""

    def __init__(
        self,
        modules: Mapping[str, Module],
        reach_of: Callable[[object], Reach],
        draws: Callable[[], object],
        filling: Scope = nullcontext,
    ) -> None:
        """`draws` says how far the seeded generators have moved."""
        self._draws = draws
        # What a memo is filled inside of, so that what native code reads meanwhile counts for the memo.
        self.filling = filling
        self._modules = modules
        self._reach_of = reach_of
        self._code: dict[tuple[str, bool], Mapping[tuple[str, int], CodeType]] = {}
        # Off while no step runs, and in the processes that a step forks.
        self.active = False
        self.clear()

    def clear(self) -> None:
        # By id: each value with, unless it is a constant, what it reached when its memo was filled.
        self.values: dict[int, object] = {}
        self.reaches: dict[int, Reach] = {}
        # The ids of those that cached functions have returned, and whether there were too many to note.
        self.cached: list[int] = []
        self.overflowed = False
        self._assigned: list[object] = []
        # What `draws` said as the last fill ended.
        self.draws: object = None
        self._fills = 0

    def watch(self, function: FunctionType, *, cached: bool) -> bool:
        code = function.__code__
        if any(constant is self for constant in code.co_consts) and (not cached or "returned" in code.co_names):
            return True
        module = self._modules.get(function.__globals__.get("__name__", ""))
        # Parsing the module again is worth it only where the analysis saw that a value may be kept.
        if not module or not (cached or any(first <= code.co_firstlineno <= last for first, last in module.remembers)):
            return False
        from barca_core.worker.isolation.memos import PLACEHOLDER, reporting_code

        if (module.name, cached) not in self._code:
            self._code[module.name, cached] = reporting_code(module, code.co_filename, cached=cached)
        new = self._code[module.name, cached].get((code.co_qualname, code.co_firstlineno))
        if not new or new.co_freevars != code.co_freevars:
            return False
        # Only this function reports what it returns, and not those defined inside it.
        inner = {each.co_firstlineno: each for each in code.co_consts if type(each) is CodeType}
        constants = [
            inner.get(each.co_firstlineno, each) if _reports(each, PLACEHOLDER) else each for each in new.co_consts
        ]
        function.__code__ = new.replace(co_consts=tuple(self if each == PLACEHOLDER else each for each in constants))
        return True

    def returned(self, value: Any) -> Any:
        self._note_draws()
        if self.active and type(value) not in CONSTANTS:
            self._note(value)
            self.cached.append(id(value))
        return value

    def assigned(self, value: Any) -> Any:
        if self.active:
            self._assigned += (value, *value) if type(value) in (tuple, list) and len(value) < 10 else (value,)
        return value

    def loaded(self, _: None) -> None:
        self._note_draws()
        while self._assigned:
            self._note(self._assigned.pop())

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that is pickled with its code, for another process, reports to nobody there."""
        return MemoFills, ({}, None, None)

    def _note_draws(self) -> None:
        if self.active and self._fills < _MOST_WITH_DRAWS:
            self._fills, self.draws = self._fills + 1, self._draws()

    def _note(self, value: object) -> None:
        constant = type(value) in CONSTANTS
        if len(self.values) >= _MOST_CONSTANTS or (not constant and len(self.reaches) >= _MOST_OBJECTS):
            self.overflowed = True
            return
        self.values[id(value)] = value
        if not constant:
            self.reaches[id(value)] = self._reach_of(value)


def _reports(constant: object, placeholder: str) -> bool:
    return type(constant) is CodeType and any(
        each == placeholder or _reports(each, placeholder) for each in constant.co_consts
    )
