"""Notes the generators of random numbers that a module seeds while it is imported."""

from types import ModuleType
from typing import Any

from barca_core.tracking.libraries.wrapping import Handler, argument, wrap
from barca_core.tracking.recorder import Recorder

# A larger seed is a time, or was drawn by the system, and would differ in another process.
_LARGEST_FIXED = 1 << 30


def is_fixed(seed: object) -> bool:
    return type(seed) is str or (type(seed) is int and seed < _LARGEST_FIXED)


def patch(module: ModuleType, recorder: Recorder) -> None:
    def seeding(shared: object) -> Handler:
        """`shared` is the generator behind a module's function, or None for a method."""

        def handler(args: tuple[Any, ...], options: dict[str, Any]) -> None:
            if is_fixed(argument(args, options, 0 if shared else 1, "a", "seed")) and not recorder.places()[1]:
                caller = recorder.stack.caller()
                if caller and caller.user:
                    recorder.seeded.append(shared or args[0])

        return handler

    wrap(recorder, module, "seed", seeding(module._inst if module.__name__ == "random" else module.mtrand._rand))
    if module.__name__ == "random":
        wrap(recorder, module.Random, "seed", seeding(None))
