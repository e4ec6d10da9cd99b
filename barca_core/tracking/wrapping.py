"""The one way in which barca replaces a function of Python or of a library: by a look-alike that calls a wrapper."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from types import ClassMethodDescriptorType, FunctionType, MethodType, ModuleType
from typing import Any

Function = Callable[..., Any]

_OWN_ATTRIBUTES = frozenset(("__get__", "__reduce__", "__reduce_ex__"))
# From CPython's object.h: two flags, and the places of tp_flags, tp_new, tp_mro and tp_vectorcall.
_STATIC_BUILTIN, _IMMUTABLE_TYPE = 1 << 1, 1 << 8
_FLAGS, _NEW, _MRO, _VECTORCALL = 19, 37, 41, 48
_CALL = compile("__barca_call__()", __file__, "eval").replace(co_name="call", co_firstlineno=0)


def replace(owner: Any, names: str, wrapper_for: Callable[[Function], Function]) -> None:
    """Replace those of the space-separated functions that a module or a class has. A class stays the same object."""
    present = [name for name in names.split() if hasattr(owner, name)]
    if isinstance(owner, type):
        for name in present:
            _replace_method(owner, name, wrapper_for)
        return
    package = owner.__name__.partition(".")[0]
    modules, below = [owner, sys.modules.get(package)], package + "."
    if hasattr(modules[1], "__path__"):
        modules += [sys.modules.get(name) for name in list(sys.modules) if name.startswith(below)]
    for name, original in [(name, getattr(owner, name)) for name in present]:
        new = _look_alike(original, wrapper_for(original), f"{owner.__name__}:{name}", _binds(original))
        for module in modules:
            if isinstance(module, ModuleType) and vars(module).get(name) is original:
                setattr(module, name, new)


def call_in_callers_scope(package: str, function: Function, /, *args: Any, **options: Any) -> Any:
    """Call a function from a likeness of the nearest frame that is neither ours nor the package's."""
    frame = sys._getframe(2)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] == package:
        frame = frame.f_back
    return eval(_CALL, frame.f_globals, {**frame.f_locals, "__barca_call__": partial(function, *args, **options)})


def _replace_method(owner: type, name: str, wrapper_for: Callable[[Function], Function]) -> None:
    home = next(each for each in owner.__mro__ if name in vars(each))
    home = owner if home is object else home
    original = getattr(home, name)
    stored = vars(home).get(name, original)
    address = f"{home.__module__}:{home.__qualname__}.{name}"
    if isinstance(stored, staticmethod | classmethod):
        function = stored.__func__
        new: Any = type(stored)(_look_alike(function, wrapper_for(function), address, binds=True))
    elif isinstance(stored, ClassMethodDescriptorType):
        new = classmethod(_look_alike(stored, wrapper_for(stored), address, binds=True))
    else:
        wrapper = wrapper_for(_native_constructor(home) if name == "__new__" else original)
        new = _look_alike(original, wrapper, address, _binds(stored))
    _set_on_class(home, name, new)


def _binds(function: object) -> bool:
    return hasattr(type(function), "__get__")


def _look_alike(original: Any, wrapper: Function, address: str, binds: bool) -> Any:
    """An object with all of the original's attributes, `__class__` among them, that is pickled as its `address`."""

    def get_attribute(self: object, name: str) -> Any:
        if name == "__call__":
            return _look_alike(original.__call__, wrapper, f"{address}.{name}", binds=False)
        return object.__getattribute__(self, name) if name in _OWN_ATTRIBUTES else getattr(original, name)

    def bind(self: Any, instance: object, _owner: object = None) -> Any:
        if instance is None:
            return self
        # Only a tracer that reads this code, as PyTorch's does, takes it for a function. It can't follow MethodType.
        return partial(self, instance) if type(self) is FunctionType else MethodType(self, instance)

    def reduce(_self: object) -> tuple[Any, ...]:
        from pkgutil import resolve_name

        return resolve_name, (address,)

    # Where the original has no signature, `inspect` falls back on this one.
    wrapper.__annotations__ = {}
    members = {
        "__slots__": ("__weakref__",),
        "__module__": type(original).__module__,
        "__call__": staticmethod(wrapper),
        "__getattribute__": get_attribute,
        "__setattr__": staticmethod(partial(setattr, original)),
        "__delattr__": staticmethod(partial(delattr, original)),
        "__repr__": staticmethod(partial(repr, original)),
        "__hash__": staticmethod(partial(hash, original)),
        "__eq__": lambda self, other: other is self or original == other,
        "__reduce__": reduce,
        "__reduce_ex__": lambda self, _protocol: reduce(self),
    }
    if binds:
        members["__get__"] = bind
    new = type(type(original).__name__, (), members)()
    # cloudpickle sends a function's code unless it finds the function where it was defined.
    if isinstance(original, FunctionType):
        home, name = sys.modules.get(original.__module__), original.__qualname__
        if getattr(home, name, None) is original:
            setattr(home, name, new)
    return new


def _set_on_class(owner: type, name: str, value: object) -> None:
    """A compiled class refuses new attributes, and no subclass could pass for it, so it is unlocked for a moment."""
    if not owner.__flags__ & _IMMUTABLE_TYPE:
        setattr(owner, name, value)
        return
    if owner.__flags__ & _STATIC_BUILTIN:
        # As `datetime` is from Python 3.13. Its attributes are kept with the interpreter, where `setattr` misses them.
        from ctypes import py_object, pythonapi

        gc.get_referents(vars(owner))[0][name] = value
        pythonapi.PyType_Modified(py_object(owner))
        return
    slots = _slots_of(owner)
    slots[_FLAGS] &= ~_IMMUTABLE_TYPE
    try:
        setattr(owner, name, value)
    finally:
        slots[_FLAGS] |= _IMMUTABLE_TYPE
    if name in ("__new__", "__init__"):
        # An optional shortcut round both.
        slots[_VECTORCALL] = 0


def _native_constructor(owner: type) -> Function:
    """The C function behind a compiled `__new__`, which itself would only lead back to what replaces it."""
    from ctypes import PYFUNCTYPE, py_object

    construct = PYFUNCTYPE(py_object, py_object, py_object, py_object)(_slots_of(owner)[_NEW])

    def new(cls: type, /, *args: Any, **options: Any) -> Any:
        if not issubclass(cls, owner):
            raise TypeError(f"{cls.__name__} is not a subtype of {owner.__name__}")
        return construct(py_object(cls), py_object(args), py_object(options))

    return new


def _slots_of(owner: type) -> Any:
    """The words of a class's `PyTypeObject` after its header, once they are seen to lie where they are expected."""
    from ctypes import c_size_t

    slots = (c_size_t * (_VECTORCALL + 1)).from_address(id(owner) + object.__basicsize__)
    if sys.implementation.name != "cpython" or (slots[_FLAGS], slots[_MRO]) != (owner.__flags__, id(owner.__mro__)):
        raise TypeError(f"{owner.__name__} can't be patched on this build of Python")
    return slots
