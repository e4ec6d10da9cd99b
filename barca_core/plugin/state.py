"""The `state` part of a library's plugin: what a step can leave behind in that library.

A process runs a second step only if barca can show that the first changed nothing. For a library with no such part it
can't, so the next step gets a new process. That is always right, and costs a fork.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

# From `LibraryState.content`, for a value that the plugin can't compare.
UNKNOWN: Any = object()
# The 128-bit numbers that this process has drawn from the system, as libraries do to seed a generator that has no seed.
system_entropy: set[int] = set()


class RandomGenerator(Protocol):
    """A generator of random numbers, which each key finds as the import seeded it, or else newly seeded."""

    def is_seeded(self) -> bool:
        """Whether code gave it a seed."""

    def get_state(self) -> object:
        """Something that `==` can compare. For one with no seed, it need only differ once code has set its state."""

    def set_state(self, state: Any) -> None: ...

    def reseed(self) -> None:
        """Seed it from the system."""


class LibraryState:
    """What a step can leave behind in one library, and how to tell whether it has.

    Subclass this, and name an instance `STATE` in the module `state` of the plugin's package.
    """

    # Whether it vouches that using the library leaves nothing behind, apart from what the members below cover.
    vouched = False
    # The functions, methods and attributes that it does not vouch for.
    stateful_names: frozenset[str] = frozenset()

    def settings(self) -> object:
        """A copy of the library's global settings, which is compared after each step that reaches the library."""
        return None

    def held(self) -> Iterable[object]:
        """What the user has registered with it, such as a log's handlers. Using the library may change those."""
        return ()

    def content(self, value: Any) -> object:
        """For one of the library's objects at the top level of a module, something that differs once it is changed."""
        return UNKNOWN

    def generator(self, value: Any) -> RandomGenerator | None:
        """For one of the library's objects, if it is a generator."""
        return None

    def global_generators(self) -> Mapping[str, RandomGenerator]:
        """By a name of the plugin's choosing, those behind the functions of the modules that are imported so far."""
        return {}


def pickled_content(value: object) -> object:
    """A `content` for any value whose pickle holds all that it does. Large buffers are summed and not copied."""
    import pickle
    import zlib

    sums: list[int] = []
    try:
        pickled = pickle.dumps(value, 5, buffer_callback=lambda data: sums.append(zlib.crc32(data.raw())))
    except Exception:
        return UNKNOWN
    return zlib.crc32(pickled), sums
