"""An `lru_cache` gives every caller the same object, so a step that changes one would change it for the next."""

from collections.abc import Callable, Mapping

from barca_core.model.nodes import Module
from barca_core.worker.lasting import Search
from barca_core.worker.snapshots import Snapshot

_MOST_VALUES = 50
_DATA = frozenset(("dict", "list", "set", "tuple", "defaultdict", "OrderedDict", "DataFrame", "Series", "ndarray"))


class Loans:
    """The cached values that the running step has been given."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules = modules
        self._clears: set[Callable[[], None]] = set()
        self._values: dict[int, tuple[object, list[Snapshot]]] = {}

    def note(self, value: object, clear: Callable[[], None]) -> None:
        self._clears.add(clear)
        if type(value).__name__ in _DATA and id(value) not in self._values and len(self._values) < _MOST_VALUES:
            found = Search(self._modules).below(value)
            self._values[id(value)] = value, found.snapshots if found else []

    def forget(self) -> None:
        if self._clears:
            self._clears, self._values = set(), {}

    def recall_changed(self) -> bool:
        """If one was changed, empty every cache that the step used, since one may stand for a change to another."""
        if not any(each.has_changed() for _, snapshots in list(self._values.values()) for each in snapshots):
            return False
        for clear in list(self._clears):
            clear()
        return True
