"""Bounds the weight that several runs of one process have going at once."""

from _thread import allocate_lock


class Capacity:
    """A limit on the total weight of running steps, shared by the runs of a server."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._guard = allocate_lock()
        self._loads: dict[object, int] = {}
        # In order of arrival, so that light steps can't keep a heavy one waiting for ever.
        self._waiting: dict[object, None] = {}

    def admit(self, pool: object, load: int, weight: int) -> bool:
        """Whether a pool that carries `load` may add `weight` to it. One that may not waits for its turn."""
        with self._guard:
            self._loads[pool] = load
            self._waiting.setdefault(pool)
            total = sum(self._loads.values())
            if next(iter(self._waiting)) is not pool or (total and total + weight > self._limit):
                return False
            del self._waiting[pool]
            self._loads[pool] += weight
            return True

    def report(self, pool: object, load: int, *, waiting: bool) -> None:
        with self._guard:
            self._loads[pool] = load
            if not load:
                del self._loads[pool]
            if not waiting:
                self._waiting.pop(pool, None)
