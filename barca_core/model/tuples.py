"""`typing.NamedTuple` with classes that are quick to define.

A command defines over a hundred. The standard one compiles a constructor and makes six methods for each, which came to
a seventh of a small `get`. Here all classes share the methods, and those of one length share the constructor's code.
"""

from collections import _tuplegetter  # type: ignore[attr-defined]
from collections.abc import Iterable
from functools import cache
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

__all__ = ["NamedTuple"]

_SCOPE = {"new": tuple.__new__}


@cache
def _constructor(length: int) -> CodeType:
    fields = ", ".join([f"f{place}" for place in range(length)])
    code: CodeType = eval(f"lambda _cls, {fields}: new(_cls, ({fields},))").__code__
    return code


class _Fields(type):
    """Makes a field of each annotation in a class's body."""

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> type:
        made: Any = super().__new__(cls, name, bases, {**body, "__slots__": ()})
        if fields := tuple(made.__annotations__):
            defaults = {field: body[field] for field in fields if field in body}
            if fields[len(fields) - len(defaults) :] != tuple(defaults):
                raise TypeError(f"a field of {name} has no default, and follows one that has")
            code = _constructor(len(fields)).replace(co_varnames=("_cls", *fields), co_qualname=name)
            made.__new__ = staticmethod(FunctionType(code, _SCOPE, "__new__", tuple(defaults.values())))
            made._fields = made.__match_args__ = fields  # type: ignore[misc]
            made._field_defaults = defaults
            for place, field in enumerate(fields):
                # The descriptor of `namedtuple`, which has no public name and is faster than a property.
                setattr(made, field, _tuplegetter(place, None))
        return made  # type: ignore[no-any-return]


if TYPE_CHECKING:
    from typing import NamedTuple
else:

    class NamedTuple(tuple, metaclass=_Fields):
        """The base of a tuple with named fields."""

        @classmethod
        def _make(cls, values: Iterable[Any]) -> Any:
            if len(made := tuple.__new__(cls, values)) != len(cls._fields):
                raise TypeError(f"{cls.__name__} has {len(cls._fields)} fields, and was given {len(made)}")
            return made

        def _replace(self, /, **changes: Any) -> Any:
            made = tuple.__new__(type(self), map(changes.pop, self._fields, self))
            if changes:
                raise TypeError(f"{type(self).__name__} has no field {', '.join(changes)}")
            return made

        def _asdict(self) -> dict[str, Any]:
            return dict(zip(self._fields, self, strict=True))

        def __repr__(self) -> str:
            return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

        def __getnewargs__(self) -> tuple[Any, ...]:
            return tuple(self)
