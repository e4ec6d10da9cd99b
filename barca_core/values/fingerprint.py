"""Digests of values by content: equal for equal values of the same types, in any process."""

import copyreg
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from barca_core.model.digests import digest
from barca_core.values.errors import Unstorable, type_name
from barca_core.values.libraries import NO_LIBRARIES, DataLibraries

# Their `repr` says both type and value, and holds no NUL.
_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
# A container of only these is spelled out in one go, unless an integer is too long for `repr`.
_BULK = _SCALARS - {bytes}
_LONGEST = 64


def fingerprint(value: Any, libraries: DataLibraries | None, ordered: bool = False) -> str:
    """The order of a set never counts, and that of a dict only if `ordered`.

    `libraries` may be None only for a value that is known to be of Python's own types.
    """
    return _hashed(_content(value, libraries or NO_LIBRARIES, ordered))


def fingerprints(values: Iterable[Any], libraries: DataLibraries | None) -> list[str]:
    """For each value, a short text with no NUL that differs whenever its fingerprint does."""
    return [
        _scalar(value) if type(value) in _SCALARS else _content(value, libraries or NO_LIBRARIES, False)
        for value in values
    ]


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


class _Composite:
    """A value whose parts are being digested."""

    __slots__ = ("parts", "tag", "texts", "value")

    def __init__(self, value: Any, tag: str, parts: Iterable[Any]) -> None:
        self.value = value
        self.tag = tag
        self.parts: Iterator[Any] = iter(parts)
        self.texts: list[str] = []

    def text(self, ordered: bool) -> str:
        texts = self.texts
        if self.tag == "dict" and not ordered:
            texts = sorted(map("\0".join, zip(texts[::2], texts[1::2], strict=True)))
        elif self.tag in ("set", "frozenset"):
            texts.sort()
        return "@" + _hashed(self.tag + "\0" + "\0".join(texts))


def _content(root: Any, libraries: DataLibraries, ordered: bool) -> str:
    stack = [_Composite(None, "", (root,))]
    depths: dict[int, int] = {}
    # Holds each value too, so that its id is not used again.
    done: dict[int, tuple[str, Any]] = {}
    while True:
        composite = stack[-1]
        for part in composite.parts:
            if type(part) in _SCALARS:
                composite.texts.append(_scalar(part))
            elif id(part) in done:
                composite.texts.append(done[id(part)][0])
            elif id(part) in depths:
                composite.texts.append(f"^{len(stack) - depths[id(part)]}")
            else:
                depths[id(part)] = len(stack)
                stack.append(_Composite(part, *_parts(part, libraries, ordered)))
                break
        else:
            stack.pop()
            if not stack:
                return composite.texts[0]
            text = composite.text(ordered)
            del depths[id(composite.value)]
            done[id(composite.value)] = text, composite.value
            stack[-1].texts.append(text)


def _parts(value: Any, libraries: DataLibraries, ordered: bool) -> tuple[str, Iterable[Any]]:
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
    if libraries.is_lazy(value):
        return name, (libraries.collected(value),)
    if (parts := (libraries.type_of(value) or libraries.values_of(value)).parts(value)) is not None:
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
