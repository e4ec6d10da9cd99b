"""Evaluates the source in `Argument.pure`, and refuses a value that is too large before it is built."""

import builtins
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from opcode import opmap
from sys import getsizeof
from types import CodeType
from typing import Any

from barca_core.model.keys import MAX_KEYS
from barca_core.model.nodes import PURE_BUILTINS

# Keys may be filtered from more than a node can have.
MAX_LENGTH = 2 * MAX_KEYS
MAX_BYTES = 2_000_000_000
# Smaller values are counted only once they are put in a collection, since most are soon freed.
_SMALL_BYTES = 1024
_CHUNK = 1024
_TEXT = (str, bytes)
_SEQUENCES = (*_TEXT, list, tuple)
_COLLECTORS = (list, tuple, set, frozenset, dict, sorted, bytes)
_WIDTH = r"%%|%(?:\(\w*\))?[-+#0 ]*\.?(\d+)|\{[^{}:]*:[^{}]*?(\d+)[^{}\d]*\}"
_BUILTINS = {name: getattr(builtins, name) for name in PURE_BUILTINS}
# Code with only these builds what its source spells out, and nothing more.
_MOVES = ("CACHE", "RESUME", "RETURN_", "EXTENDED_ARG", "LOAD_", "STORE_", "BUILD_", "LIST_APPEND", "LIST_EXTEND")
_LITERAL = bytes(number for name, number in opmap.items() if name.startswith(_MOVES) and number < 256)


def evaluate(source: str) -> Any:
    """The value that it leaves in `__keys__`. It raises `OverBudget`, or whatever the expression does."""
    code, budget = _compiled(source)
    names: dict[str, Any] = {"__builtins__": _BUILTINS, budget: SizeBudget()}
    exec(code, names)
    return names["__keys__"]


@lru_cache(maxsize=64)
def _compiled(source: str) -> tuple[CodeType, str]:
    """The code, and the name under which it looks for its budget, if it needs one."""
    code = compile(source, "<string>", "exec")
    if not code.co_code[::2].strip(_LITERAL):
        return code, ""
    from barca_core.analysis.metering import BUDGET, metered

    try:
        return compile(metered(source), "<string>", "exec"), BUDGET
    except RecursionError:
        # Python compiles deeper nesting from text than from a tree.
        return code, ""


class OverBudget(Exception):
    """An expression would pass a limit. The text goes after its subject."""


def length_of(value: Any) -> int | None:
    try:
        return len(value)
    except OverflowError:
        return MAX_LENGTH + 1
    except TypeError:
        return None


class SizeBudget:
    """Carries out the operations that can make a value much larger than its source, each after working out its size."""

    def __init__(self) -> None:
        self._bytes = 0
        self._turns: dict[tuple[int, int], int] = {}

    def multiply(self, left: Any, right: Any) -> Any:
        for sequence, times in ((left, right), (right, left)):
            if isinstance(sequence, _SEQUENCES) and isinstance(times, int):
                _allow(len(sequence) * times)
                return self._counted(left * right)
        return left * right

    def power(self, base: Any, exp: Any, mod: Any = None) -> Any:
        if mod is None and isinstance(base, int) and isinstance(exp, int):
            _allow((base.bit_length() - 1) * max(exp, 0), "bits")
        return self._counted(pow(base, exp, mod))

    def shift(self, number: Any, places: Any) -> Any:
        if number and isinstance(places, int):
            _allow(places, "bits")
        return self._counted(number << places)

    def modulo(self, left: Any, right: Any) -> Any:
        if isinstance(left, str):
            _allow_widths(left)
        return left % right

    def format_spec(self, spec: str) -> str:
        _allow_widths(f"{{:{spec}}}")
        return spec

    def loop(self, comprehension: int, depth: int, items: Any) -> Any:
        """For nested loops that neither filter nor depend on each other, whose lengths multiply."""
        outer = self._turns[comprehension, depth - 1] if depth else 1
        self._turns[comprehension, depth] = turns = outer * (length_of(items) or 1)
        _allow(turns)
        return items

    def items(self, items: Any) -> Any:
        """For what is about to be gathered into a collection."""
        if (length := length_of(items)) is not None:
            _allow(length)
            return items
        return chain.from_iterable(self._chunks(items)) if isinstance(items, Iterator) else items

    def call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        if function is pow:
            return self.power(*arguments, **keywords)
        owner = getattr(function, "__self__", None)
        name = getattr(function, "__name__", "")
        if function is format and len(arguments) == 2:
            self.format_spec(arguments[1])
        elif isinstance(owner, str) and name == "format":
            _allow_widths(owner)
        elif function in _COLLECTORS or name in ("join", "fromkeys", "union"):
            arguments = tuple(map(self.items, arguments))
        if function is bytes or isinstance(owner, _TEXT):
            # A number is a size here, as in `bytes(n)` and `text.zfill(n)`, unless it is a value to format.
            _allow(max([each for each in arguments if type(each) is int and name != "format"], default=0))
        result = function(*arguments, **keywords)
        if type(result) is range:
            _allow(length_of(result) or 0)
        return self._counted(result)

    def _chunks(self, items: Iterator[Any]) -> Iterable[list[Any]]:
        count = 0
        while chunk := list(islice(items, _CHUNK)):
            _allow(count := count + len(chunk))
            self._spend(sum(map(getsizeof, chunk)))
            yield chunk

    def _counted(self, value: Any) -> Any:
        if (size := getsizeof(value)) > _SMALL_BYTES:
            self._spend(size)
        return value

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise OverBudget(f"builds more than {MAX_BYTES // 10**9} GB of values")


def _allow(length: int, unit: str = "items") -> None:
    if length > MAX_LENGTH:
        raise OverBudget(f"builds a value of more than {MAX_LENGTH:,} {unit}")


def _allow_widths(template: str) -> None:
    for width in chain.from_iterable(re.findall(_WIDTH, template)):
        _allow(int(width or 0))
