"""Evaluates the source that `pure_code` gives, and refuses a value that is too large before it is built."""

import builtins
from functools import lru_cache
from opcode import opmap
from types import CodeType
from typing import Any

from barca_core.analysis.size_budget import BUDGET, SizeBudget
from barca_core.model.nodes import PURE_BUILTINS

_BUILTINS = {name: getattr(builtins, name) for name in PURE_BUILTINS}
# Code with only these builds what its source spells out, and nothing more.
_MOVES = ("CACHE", "RESUME", "RETURN_", "EXTENDED_ARG", "LOAD_", "STORE_", "BUILD_", "LIST_APPEND", "LIST_EXTEND")
_LITERAL = bytes(number for name, number in opmap.items() if name.startswith(_MOVES) and number < 256)


def evaluate(source: str) -> Any:
    """The value that it leaves in `__keys__`. It raises `OverBudget`, or whatever the expression does."""
    names: dict[str, Any] = {"__builtins__": _BUILTINS, BUDGET: SizeBudget()}
    exec(_compiled(source), names)
    return names["__keys__"]


@lru_cache(maxsize=64)
def _compiled(source: str) -> CodeType:
    code = compile(source, "<string>", "exec")
    if not code.co_code[::2].strip(_LITERAL):
        return code
    from barca_core.analysis.metering import metered

    try:
        return compile(metered(source), "<string>", "exec")
    except RecursionError:
        # Python compiles deeper nesting from text than from a tree.
        return code
