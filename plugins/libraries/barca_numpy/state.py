"""What a step can leave behind in numpy: its settings, its generators, and the content of an array."""

import sys
from ctypes import string_at
from typing import Any

import numpy as np

from barca_core.plugin.state import UNKNOWN, LibraryState, RandomGenerator, pickled_content, system_entropy

# Its 624 words and its place among them.
_MT19937_BYTES = 625 * 4


class NumpyGenerator:
    """A `Generator`, a `RandomState` or a bit generator."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator
        self._is_legacy = isinstance(generator, np.random.RandomState)

    def is_seeded(self) -> bool:
        sequence = self._bits().seed_seq
        return sequence is None or not (isinstance(sequence.entropy, int) and sequence.entropy in system_entropy)

    def get_state(self) -> object:
        if type(bits := self._bits()) is np.random.MT19937 and not self.is_seeded():
            # It is only compared, and numpy's own copy takes longer than a small step's other checks together.
            return string_at(bits.ctypes.state_address, _MT19937_BYTES)
        return _listed(self._generator.get_state(legacy=False) if self._is_legacy else self._bits().state)

    def set_state(self, state: Any) -> None:
        if self._is_legacy:
            self._generator.set_state({"has_gauss": 0, "gauss": 0.0} | state)
        else:
            self._bits().state = state

    def reseed(self) -> None:
        self.set_state(type(self._bits())().state)

    def _bits(self) -> Any:
        # A RandomState has no public name for it.
        return getattr(self._generator, "_bit_generator", self._generator)


class NumpyState(LibraryState):
    """Vouches for numpy."""

    vouched = True
    stateful_names = frozenset(
        (
            "masked_print_option",
            "set_bit_generator",
            "set_default_printstyle",
            "set_string_function",
            "setbufsize",
            "seterrcall",
            "spawn",
        )
    )

    def settings(self) -> object:
        return np.geterr(), np.get_printoptions()

    def content(self, value: Any) -> object:
        return pickled_content(value) if isinstance(value, np.ndarray) else UNKNOWN

    def generator(self, value: Any) -> RandomGenerator | None:
        random = sys.modules.get("numpy.random")
        kinds = (random.Generator, random.RandomState, random.BitGenerator) if random else ()
        return NumpyGenerator(value) if isinstance(value, kinds) else None

    def global_generators(self) -> dict[str, RandomGenerator]:
        random = sys.modules.get("numpy.random")
        return {"numpy": NumpyGenerator(random.random.__self__)} if random else {}


def _listed(state: Any) -> Any:
    """With lists in place of arrays, which `==` doesn't compare as a whole. numpy takes either."""
    if type(state) is dict:
        return {name: _listed(value) for name, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


STATE = NumpyState()
