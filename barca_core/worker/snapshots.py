"""A value as it was before a step, with the means to see whether it has changed and to put it back."""

from collections.abc import Callable, Iterable
from functools import partial
from types import CellType
from typing import Any, NamedTuple

_ABSENT = object()
_LARGEST_COMPARED = 1000


class Snapshot(NamedTuple):
    # That of the variable which holds the value.
    name: str
    saved: Any
    read: Callable[[], Any]
    # Takes `saved`. None if the value can't be put back.
    write: Callable[[Any], object] | None = None
    # The value, if it is a container.
    container: Any = None

    def has_changed(self) -> bool:
        try:
            return bool(self.read() != self.saved)
        except Exception:
            # Items are compared by identity first, so one that refuses to be compared has been replaced.
            return True

    def put_back(self) -> None:
        if self.write:
            self.write(self.saved)

    @staticmethod
    def of_container(name: str, value: Any, whole: bool) -> "Snapshot":
        if not whole:
            return Snapshot(name, len(value), value.__len__, container=value)
        read = partial(dict if isinstance(value, dict) else set if isinstance(value, set) else list, value)
        return Snapshot(name, read(), read, partial(_refill, value), container=value)

    @staticmethod
    def of_globals(scope: dict[str, Any], names: Iterable[str]) -> "Snapshot":
        def read() -> dict[str, Any]:
            return {name: scope[name] for name in names if name in scope}

        return Snapshot("", read(), read, partial(_rebind, read, scope.__setitem__, scope.__delitem__))

    @staticmethod
    def of_attributes(owner: Any) -> "Snapshot":
        def read() -> dict[str, Any]:
            # Python and libraries keep their own notes under such names.
            return {name: value for name, value in vars(owner).items() if name[:2] != "__"}

        write = partial(_rebind, read, partial(setattr, owner), partial(delattr, owner))
        return Snapshot("", read(), read, write)

    @staticmethod
    def of_cell(name: str, cell: CellType) -> "Snapshot | None":
        def read() -> dict[str, Any]:
            return {name: cell.cell_contents}

        try:
            return Snapshot("", read(), read, lambda saved: setattr(cell, "cell_contents", saved[name]))
        except ValueError:
            return None


def of_library_object(name: str, value: Any) -> Snapshot | None:
    library, kind = str(type(value).__module__).partition(".")[0], type(value).__name__
    if (library, kind) == ("numpy", "ndarray") and value.size <= _LARGEST_COMPARED:
        return Snapshot(name, value.tobytes(), value.tobytes)
    if library == "pandas" and kind in ("DataFrame", "Series"):
        # Adding a column, or dropping rows in place, replaces an axis.
        axes = value.axes
        return Snapshot(name, True, lambda: all(now.is_(was) for now, was in zip(value.axes, axes, strict=True)))
    if library == "numpy" and kind in ("Generator", "RandomState"):
        sequence = getattr(value._bit_generator, "seed_seq", None)
        if sequence is None or (type(sequence.entropy) is int and sequence.entropy < 1 << 30):
            return of_generator(value)
    return None


def of_generator(generator: Any) -> Snapshot:
    """Of random numbers, from Python or from numpy."""
    if hasattr(generator, "getstate"):
        return Snapshot("", generator.getstate(), generator.getstate, generator.setstate)
    if hasattr(generator, "get_state"):
        read, write = partial(generator.get_state, legacy=False), generator.set_state
    else:
        bits = generator.bit_generator
        read, write = partial(getattr, bits, "state"), partial(setattr, bits, "state")
    from pickle import dumps

    state = read()
    # A state may hold an array, which `==` doesn't compare as a whole.
    return Snapshot("", dumps(state), lambda: dumps(read()), lambda _: write(state))


def _refill(container: Any, saved: Any) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in saved.items():
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(saved)


def _rebind(
    read: Callable[[], dict[str, Any]],
    put: Callable[[str, Any], None],
    remove: Callable[[str], None],
    saved: dict[str, Any],
) -> None:
    now = read()
    for name in now.keys() - saved.keys():
        remove(name)
    for name, value in saved.items():
        if now.get(name, _ABSENT) is not value:
            put(name, value)
