"""A copy of the environment is a plain dict, so only the code around it shows which variables are taken from it."""

import re
from functools import cache
from types import CodeType, FrameType

from barca_core.tracking.stack import CallStack

_NAME = "([A-Z][A-Z0-9_]+)"
_LOOKED_UP = re.compile(
    rf"""\[\s*["']{_NAME}["']\s*\](?!\s*=[^=])
    |(?:\.get\(|\.pop\(|==)\s*["']{_NAME}["']
    |["']{_NAME}["']\s+(?:not\s+)?in\b
    |(?:\{{|%\(|\$){_NAME}\b""",
    re.VERBOSE,
)


def taken_from_copy(stack: CallStack, copier: FrameType) -> set[str]:
    texts = (value for name in _arguments(copier.f_code) if type(value := copier.f_locals.get(name)) is str)
    names = {text for text in texts if re.fullmatch(_NAME, text)}
    frame: FrameType | None = copier
    while frame:
        if module := stack.modules.get(frame.f_code.co_filename):
            if frame.f_code.co_name == "<module>":
                # Any module may import the copy.
                return names.union(*(_looked_up(each.source, None) for each in stack.modules.values()))
            names |= _looked_up(module.source, frame.f_code)
        frame = frame.f_back
    return names


def _arguments(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


@cache
def _looked_up(source: bytes, function: CodeType | None) -> set[str]:
    if function:
        last = max(end or 0 for _, end, _, _ in function.co_positions())
        source = b"\n".join(source.splitlines()[function.co_firstlineno - 1 : last])
    return {"".join(groups) for groups in _LOOKED_UP.findall(source.decode(errors="replace"))}
