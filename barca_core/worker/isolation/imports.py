"""Tells the monitor when a module is imported, and whether it is the project's."""

import gc
import sys
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_INSTALLED = (f"{sys.base_prefix}/lib", f"{sys.prefix}/lib")
_NEVER = 1 << 30


def watch_imports(
    project: Container[str], library: Callable[[str], AbstractContextManager[None]], imported: Callable[[str], None]
) -> None:
    """A library is imported inside `library(name)`, with whatever it imports. A project module ends in `imported`.

    No public hook sees an import end. Every import of a new module goes through the private function that this wraps.
    """
    machinery: Any = sys.modules["_frozen_importlib"]
    find_and_load = machinery._find_and_load

    def watching(name: str, import_: Any) -> Any:
        if name in sys.modules:
            return find_and_load(name, import_)
        if name in project:
            module = find_and_load(name, import_)
            imported(name)
            return module
        machinery._find_and_load = find_and_load
        try:
            with library(name):
                return find_and_load(name, import_)
        finally:
            machinery._find_and_load = watching

    # Python leaves the frames of that file out of tracebacks, and skips them to find whom a warning is for.
    watching.__code__ = watching.__code__.replace(co_filename=find_and_load.__code__.co_filename)
    machinery._find_and_load = watching


@contextmanager
def frozen_unseen() -> Iterator[None]:
    """For an import ahead of a fork, which would freeze its objects anyway: the collector never walks them.

    The collector stays enabled, so that a library finds it as usual and may change its settings.
    """
    usual = gc.get_threshold()
    gc.set_threshold(*(raised := (_NEVER, *usual[1:])))
    try:
        yield
    finally:
        gc.freeze()
        if gc.get_threshold() == raised:
            gc.set_threshold(*usual)


def is_installed(name: str) -> bool:
    """Whether an imported module is Python's, barca's or an installed package's, and not a user's loose file."""
    if (module := sys.modules.get(name)) is None:
        return False
    path = str(getattr(module, "__dict__", {}).get("__file__") or _INSTALLED[0])
    return path.startswith(_INSTALLED) or "-packages/" in path or name.partition(".")[0].partition("_")[0] == "barca"
