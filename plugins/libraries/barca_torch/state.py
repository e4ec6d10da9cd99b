"""PyTorch's generators, and the weights of a model. It keeps too much else for barca to vouch for it."""

from typing import Any

import torch

from barca_core.plugin.state import UNKNOWN, LibraryState, RandomGenerator


class TorchGenerator:
    """A `torch.Generator`."""

    def __init__(self, generator: Any, system_seed: int | None = None) -> None:
        self._generator = generator
        self._system_seed = system_seed

    def is_seeded(self) -> bool:
        return bool(self._generator.initial_seed() != self._system_seed)

    def get_state(self) -> object:
        return bytes(self._generator.get_state().tolist())

    def set_state(self, state: Any) -> None:
        self._generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))

    def reseed(self) -> None:
        self._system_seed = self._generator.seed()


class TorchState(LibraryState):
    """Lets barca put PyTorch's generators back, and see that a step has trained a model that its keys share."""

    def content(self, value: Any) -> object:
        if isinstance(value, torch.nn.Module):
            return value.training, [_version(each) for each in (*value.parameters(), *value.buffers())]
        return _version(value) if isinstance(value, torch.Tensor) else UNKNOWN

    def generator(self, value: Any) -> RandomGenerator | None:
        return TorchGenerator(value) if isinstance(value, torch.Generator) else None

    def global_generators(self) -> dict[str, RandomGenerator]:
        # This is first asked as soon as torch is imported, when nothing but the system has seeded it.
        return {"torch": TorchGenerator(torch.default_generator, torch.initial_seed())}


def _version(tensor: Any) -> object:
    """Autograd counts the changes that are made in place, under a private name. It doesn't in inference mode."""
    return id(tensor), tensor.is_inference() or tensor._version, tensor.grad is None, tensor.dtype, tensor.device


STATE = TorchState()
