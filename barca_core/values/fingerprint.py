"""Digests of values by content: equal for equal values of the same types, in any process."""

import copyreg
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from barca_core.model.digests import digest
from barca_core.values.conversion import library_of
from barca_core.values.errors import Unstorable, type_name

# Their `repr` says both type and value, and holds no NUL.
_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
# A container of only these is spelled out in one go, unless an integer is too long for `repr`.
_BULK = _SCALARS - {bytes}
_LONGEST = 64


def fingerprint(value: Any, ordered: bool = False) -> str:
    """The order of a set never counts, and that of a dict only if `ordered`."""
    return _hashed(_token(value, ordered))


def fingerprints(values: Iterable[Any], ordered: bool = False) -> list[str]:
    """For each value, a short text with no NUL that differs whenever its fingerprint does."""
    return [_scalar(value) if type(value) in _SCALARS else _token(value, ordered) for value in values]


def _hashed(text: str) -> str:
    return digest(text.encode("utf-8", "surrogatepass"))


def _scalar(value: Any) -> str:
    if type(value) is bytes and len(value) > _LONGEST:
        return "b#" + digest(value)
    try:
        text = repr(value)
    except ValueError:
        text = hex(value)
    return text if len(text) <= _LONGEST else "#" + _hashed(text)


class _Node:
    """A value whose parts are being digested."""

    __slots__ = ("parts", "tag", "tokens", "value")

    def __init__(self, value: Any, tag: str, parts: Iterable[Any]) -> None:
        self.value = value
        self.tag = tag
        self.parts: Iterator[Any] = iter(parts)
        self.tokens: list[str] = []

    def token(self, ordered: bool) -> str:
        tokens = self.tokens
        if self.tag == "dict" and not ordered:
            tokens = sorted(map("\0".join, zip(tokens[::2], tokens[1::2], strict=True)))
        elif self.tag in ("set", "frozenset"):
            tokens.sort()
        return "@" + _hashed(self.tag + "\0" + "\0".join(tokens))


def _token(root: Any, ordered: bool) -> str:
    stack = [_Node(None, "", (root,))]
    depths: dict[int, int] = {}
    # Holds each value too, so that its id is not used again.
    done: dict[int, tuple[str, Any]] = {}
    while True:
        node = stack[-1]
        for part in node.parts:
            if type(part) in _SCALARS:
                node.tokens.append(_scalar(part))
            elif id(part) in done:
                node.tokens.append(done[id(part)][0])
            elif id(part) in depths:
                node.tokens.append(f"^{len(stack) - depths[id(part)]}")
            else:
                depths[id(part)] = len(stack)
                stack.append(_Node(part, *_parts(part, ordered)))
                break
        else:
            stack.pop()
            if not stack:
                return node.tokens[0]
            token = node.token(ordered)
            del depths[id(node.value)]
            done[id(node.value)] = token, node.value
            stack[-1].tokens.append(token)


def _parts(value: Any, ordered: bool) -> tuple[str, Iterable[Any]]:
    """What kind of thing `value` is, and the values that it is made of."""
    kind = type(value)
    if kind is dict:
        if _BULK.issuperset(map(type, value)) and _BULK.issuperset(map(type, value.values())):
            with suppress(ValueError):
                entries = [f"{key!r}:{item!r}" for key, item in value.items()]
                return "flat dict\0" + "\0".join(entries if ordered else sorted(entries)), ()
        return "dict", chain.from_iterable(value.items())
    if kind in (list, tuple, set, frozenset):
        if _BULK.issuperset(map(type, value)):
            with suppress(ValueError):
                return "flat\0" + (repr(value) if kind in (list, tuple) else repr((kind, sorted(map(repr, value))))), ()
        return kind.__name__, value
    if isinstance(value, FunctionType) and "<" in value.__qualname__:
        # Its name does not tell it from others.
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return "function", (value.__module__, value.__code__, value.__defaults__, value.__kwdefaults__, cells)
    if kind is CodeType:
        return "code", (value.co_code, value.co_consts, value.co_names)
    if kind is MappingProxyType:
        return "proxy", (dict(value),)
    if isinstance(value, type | ModuleType | FunctionType):
        return "name", (getattr(value, "__module__", ""), getattr(value, "__qualname__", value.__name__))
    name = f"{kind.__module__}.{kind.__qualname__}"
    if library_of(value) or name.partition(".")[0] in ("numpy", "pandas", "polars", "pyarrow"):
        from barca_core.values.array_parts import array_parts

        if (parts := array_parts(value)) is not None:
            return name, parts
    if isinstance(value, set | frozenset):
        return name, (frozenset(value), getattr(value, "__dict__", None))
    if isinstance(value, dict) and not isinstance(value, OrderedDict):
        return name, (dict(value), getattr(value, "__dict__", None))
    return name, _reduced(value)


def _reduced(value: Any) -> Iterable[Any]:
    """An object's state, as pickle would take it."""
    try:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception as error:
        raise Unstorable(f"A value of type {type_name(value)} can't be compared: {error}. Return plain data.") from None
    if isinstance(reduced, str):
        return (reduced,)
    return (*reduced[:3], *(None if items is None else list(items) for items in reduced[3:5]))
