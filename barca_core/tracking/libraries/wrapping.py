"""Wraps a library's functions, so that the path each is given is recorded before native code opens it."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from barca_core.tracking.recorder import Recorder

# Takes a call's positional and keyword arguments. It may return a function to run when the call is over.
Handler = Callable[[tuple[Any, ...], dict[str, Any]], Callable[[], None] | None]


def argument(args: tuple[Any, ...], options: dict[str, Any], position: int, *names: str) -> Any:
    return args[position] if len(args) > position else next((options[n] for n in names if n in options), None)


def watched(recorder: Recorder, original: Callable[..., Any], handler: Handler) -> Callable[..., Any]:
    @wraps(original)
    def wrapper(*args: Any, **options: Any) -> Any:
        afterwards = recorder.observe(handler, args, options)
        try:
            return original(*args, **options)
        finally:
            if afterwards:
                recorder.observe(afterwards)

    return wrapper


def wrap(recorder: Recorder, owner: Any, names: str, handler: Handler, how: Callable[..., Any] = watched) -> None:
    """Wrap those of the space-separated functions that this version of the library has."""
    for name in names.split():
        if original := getattr(owner, name, None):
            wrapper = how(recorder, original, handler)
            if not isinstance(owner, type):
                # Pickle finds a function by its module and name, as when a process pool is handed one.
                wrapper.__module__, wrapper.__qualname__ = owner.__name__, name
            setattr(owner, name, wrapper)


class _StandIn(type):
    """Of a subclass that takes the place of a native class, which can't be patched."""

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(cls.__bases__[0] if "_stands_in" in vars(cls) else cls, instance)


def stand_in(module: Any, name: str, slots: tuple[str, ...] = ()) -> Any:
    namespace = {"__module__": module.__name__, "__slots__": slots, "_stands_in": True}
    setattr(module, name, subclass := _StandIn(name, (getattr(module, name),), namespace))
    return subclass
