"""`torch.compile` reads a function's bytecode in place of running it, and keeps what it makes in a temporary folder."""

from contextlib import suppress
from types import ModuleType

from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking
from barca_core.plugin.unmocked import os


def _patch_tracer(module: ModuleType, tracking: Tracking) -> None:
    """The tracer follows a look-up in `os.environ` by itself. It has no public hook for the calls that it follows."""
    look_up = type(os.environ).__getitem__.__code__

    def follow(call: LibraryCall) -> None:
        function, arguments = call.argument(2, "func"), call.argument(3, "args")
        with suppress(AttributeError, IndexError, NotImplementedError):
            if function.fn.__code__ is look_up:
                tracking.read_variable(os.fsdecode(arguments[-1].as_python_constant()))

    tracking.wrap(module.InliningInstructionTranslator, "inline_call", follow)


def _patch_cache(module: ModuleType, tracking: Tracking) -> None:
    def locate(call: LibraryCall) -> Afterwards:
        return lambda: tracking.keep_records(call.result)

    tracking.wrap(module, "cache_dir", locate)


TRACKING = LibraryTracking(
    {"torch._dynamo.symbolic_convert": _patch_tracer, "torch._inductor.runtime.cache_dir_utils": _patch_cache}
)
