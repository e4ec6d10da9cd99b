"""Bounds the weight that several runs of one process have going at once."""

from _thread import allocate_lock


class Capacity:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._guard = allocate_lock()
        self._loads: dict[object, int] = {}
        # In order of arrival, so that light steps can't keep a heavy one waiting for ever.
        self._waiting: dict[object, None] = {}

    def admit(self, crew: object, load: int, weight: int) -> bool:
        """Whether a crew that carries `load` may add `weight` to it. One that may not joins the line."""
        with self._guard:
            self._loads[crew] = load
            self._waiting.setdefault(crew)
            total = sum(self._loads.values())
            if next(iter(self._waiting)) is not crew or (total and total + weight > self._limit):
                return False
            del self._waiting[crew]
            self._loads[crew] += weight
            return True

    def report(self, crew: object, load: int, *, waiting: bool) -> None:
        with self._guard:
            self._loads[crew] = load
            if not load:
                del self._loads[crew]
            if not waiting:
                self._waiting.pop(crew, None)
