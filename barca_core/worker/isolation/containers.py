"""The content of a library's container, such as a graph or a configuration, for which no plugin speaks."""

import pickle
import zlib
from collections.abc import Callable, Mapping
from typing import Any


class _Summer(pickle.Pickler):
    """Sums a pickle up, without the empty attributes that an object may give itself when it is only read."""

    def __init__(self) -> None:
        super().__init__(self, 5, buffer_callback=lambda data: self.write(data.raw()))
        self.sum = 0

    def write(self, data: Any) -> None:
        self.sum = zlib.crc32(data, self.sum)

    def reducer_override(self, value: Any) -> Any:
        kind: Any = type(value)
        has_own_way = (kind.__reduce_ex__, kind.__reduce__) != (object.__reduce_ex__, object.__reduce__)
        if has_own_way or callable(value) or isinstance(value, dict | list | tuple) or not (state := _state(value)):
            return NotImplemented
        return str, (kind.__name__,), state


def content_reader(value: Any) -> Callable[[], object] | None:
    """What gives something that differs once the container is changed. None if it can't be compared."""

    def read() -> object:
        state, summer = _state(value), _Summer()
        summer.dump([state.get(name) for name in names] if names else value)
        return summer.sum

    try:
        # An empty mapping is there to be filled, as by `if key not in cache`.
        if isinstance(value, Mapping) and not value:
            return None
        # An attribute that comes later is taken to be worked out from these.
        names = list(_state(value, empty_too=True))
        read()
    except Exception:
        return None
    return read


def _state(value: Any, *, empty_too: bool = False) -> dict[str, Any]:
    """Those of its attributes that hold something, if it is pickled as its attributes."""
    state = value.__getstate__()
    parts = state if type(state) is tuple and all(part is None or type(part) is dict for part in state) else [state]
    items = (item for part in parts if type(part) is dict for item in part.items() if item[0][:2] != "__")
    return {name: each for name, each in items if each is not None and (empty_too or type(each) is not dict or each)}
