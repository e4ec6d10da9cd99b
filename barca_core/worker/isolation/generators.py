"""Generators of random numbers: the only state that barca puts back.

One that an import seeded gives every key the same numbers, and one that it did not gives each key its own.
"""

import os
import sys
from collections.abc import Hashable
from functools import wraps
from typing import Any
from weakref import WeakValueDictionary

from barca_core.model.tuples import NamedTuple
from barca_core.plugin.state import RandomGenerator, system_entropy

# By id, the instances of `random.Random` whose seed came from the system.
_unseeded: WeakValueDictionary[int, Any] = WeakValueDictionary()


class PythonGenerator:
    """An instance of `random.Random`."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def is_seeded(self) -> bool:
        return id(self._generator) not in _unseeded

    def get_state(self) -> object:
        return self._generator.getstate() if self.is_seeded() else None

    def set_state(self, state: Any) -> None:
        self._generator.setstate(state)

    def reseed(self) -> None:
        self._generator.seed()


class _Baseline(NamedTuple):
    """A generator, and how a step should find it."""

    generator: RandomGenerator
    seeded: bool
    state: object


class Generators:
    """The global generators of the imported libraries, and those that steps reach in the project's modules."""

    def __init__(self) -> None:
        self._baselines: dict[Hashable, _Baseline] = {}

    def add(self, key: Hashable, generator: RandomGenerator) -> None:
        if key not in self._baselines:
            self._reset(key, _Baseline(generator, generator.is_seeded(), generator.get_state()))

    def imported(self) -> None:
        """An import has ended, and may have seeded some or drawn from them."""
        for key, baseline in self._baselines.items():
            if (state := baseline.generator.get_state()) != baseline.state:
                self._baselines[key] = _Baseline(baseline.generator, baseline.generator.is_seeded(), state)

    def moved(self) -> dict[Hashable, object]:
        """The states of the seeded ones that have been drawn from."""
        states = ((key, each.generator.get_state(), each.state) for key, each in self._baselines.items() if each.seeded)
        return {key: state for key, state, start in states if state != start}

    def restore(self) -> None:
        for key, baseline in self._baselines.items():
            if baseline.generator.get_state() != baseline.state:
                self._reset(key, baseline)

    def forked(self) -> None:
        """A copy of a process would otherwise draw the same numbers as its siblings."""
        for generator in list(_unseeded.values()):
            generator.seed()
        for key, baseline in self._baselines.items():
            self._reset(key, baseline)

    def _reset(self, key: Hashable, baseline: _Baseline) -> None:
        if baseline.seeded:
            baseline.generator.set_state(baseline.state)
        else:
            baseline.generator.reseed()
        self._baselines[key] = baseline if baseline.seeded else baseline._replace(state=baseline.generator.get_state())


def unseeded_position() -> int | None:
    """How far the `random` module's own generator has got, unless it is seeded or not there."""
    shared = getattr(getattr(sys.modules.get("random"), "random", None), "__self__", None)
    return shared.getstate()[1][-1] if shared is not None and id(shared) in _unseeded else None


def watch_seeding(random: Any) -> None:
    """A generator's state doesn't show where its seed came from, so that is noted as it is seeded."""
    seed, setstate, shared = random.Random.seed, random.Random.setstate, random.random.__self__

    @wraps(seed)
    def noting_seed(self: Any, a: Any = None, version: int = 2) -> None:
        seed(self, a, version)
        _unseeded.pop(id(self), None)
        if a is None:
            _unseeded[id(self)] = self

    @wraps(setstate)
    def noting_state(self: Any, state: Any) -> None:
        setstate(self, state)
        _unseeded.pop(id(self), None)

    def urandom(size: int) -> bytes:
        data = os.urandom(size)
        if size == 16:
            system_entropy.add(int.from_bytes(data))
        return data

    random.Random.seed, random.Random.setstate = noting_seed, noting_state
    # `SystemRandom` draws through this private name, also in methods that a library has already bound.
    vars(random).update(seed=shared.seed, setstate=shared.setstate, _urandom=urandom)
    _unseeded[id(shared)] = shared
