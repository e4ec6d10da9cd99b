"""PyTorch's generators, and the weights of a model. It keeps too much else for barca to vouch for it."""

import sys
from typing import Any

import torch
from torch.nn.parameter import is_lazy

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
            return [*map(_settings, value.modules()), *map(_version, (*value.parameters(), *value.buffers()))]
        return _version(value) if isinstance(value, torch.Tensor) else UNKNOWN

    def generator(self, value: Any) -> RandomGenerator | None:
        return TorchGenerator(value) if isinstance(value, torch.Generator) else None

    def global_generators(self) -> dict[str, RandomGenerator]:
        # This is first asked as soon as torch is imported, when nothing but the system has seeded it.
        return {"torch": TorchGenerator(torch.default_generator, torch.initial_seed())}


def _settings(module: Any) -> object:
    """Its plain attributes, such as `training`, and the sizes of its tables, such as those of its hooks."""
    plain = (bool, int, float, str, type(None))
    attributes = vars(module).items()
    return id(module), {
        name: len(each) if isinstance(each, dict) else each
        for name, each in attributes
        if isinstance(each, dict) or (type(each) in plain and name[0] != "_")
    }


def _version(tensor: Any) -> object:
    """Autograd counts changes in place under a private name, but not in inference mode, through `.data` or numpy."""
    changes = tensor.is_inference() or tensor._version
    return id(tensor), changes, tensor.grad is None, tensor.requires_grad, tensor.dtype, tensor.device, _sum(tensor)


def _sum(tensor: Any) -> object:
    """Of its memory, which is as fast as reading it. A sum by torch would start threads that a fork then lacks."""
    if "numpy" not in sys.modules or not tensor.is_cpu or tensor.layout != torch.strided or is_lazy(tensor):
        return None
    data = torch.empty(0, dtype=torch.uint8, device="cpu").set_(tensor.untyped_storage()).numpy()
    whole = len(data) // 8 * 8
    return int(data[:whole].view("u8").sum()), data[whole:].tobytes(), data[:: len(data) // 64 + 1].tobytes()


STATE = TorchState()
