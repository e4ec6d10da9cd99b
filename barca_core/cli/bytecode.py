"""Imports the core's own modules straight from their `.pyc` files.

A command imports about two hundred. Python's general search and its checks take twice as long as this for each.
"""

import marshal
import os
import sys
from _imp import _fix_co_filename  # type: ignore[attr-defined, unused-ignore]
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source
from types import ModuleType

# What Python puts after a module's name, such as ".cpython-312.pyc".
_SUFFIX = os.path.basename(cache_from_source("_.py"))[1:]


class BytecodeLoader(SourceFileLoader):
    """Finds and loads a module of the core whose `.pyc` file is up to date. Python deals with any other as usual."""

    _bytecode: bytes

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith("barca_core.")):
            return None
        stem = name.rpartition(".")[2]
        source, cached = f"{path[0]}/{stem}.py", f"{path[0]}/__pycache__/{stem}{_SUFFIX}"
        try:
            stat = os.stat(source)
            with open(cached, "rb", buffering=0) as file:
                data = file.read()
        except OSError:
            return None
        # The header of PEP 552: no flags, and the time and size of the source.
        stamp = (int(stat.st_mtime) & 0xFFFFFFFF) << 32 | stat.st_size << 64
        if data[:16] != MAGIC_NUMBER + stamp.to_bytes(12, "little"):
            return None
        loader = cls(name, source)
        loader._bytecode = data[16:]
        spec = ModuleSpec(name, loader, origin=source)
        spec.has_location, spec.cached = True, cached
        return spec

    def exec_module(self, module: ModuleType) -> None:
        code = marshal.loads(self._bytecode)
        del self._bytecode
        # Installers compile in another folder. Python's own loader makes the same call.
        _fix_co_filename(code, self.path)
        exec(code, vars(module))


def install() -> None:
    """After any hook that comes before Python's search, such as a debugger's."""
    if not sys.pycache_prefix and PathFinder in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), BytecodeLoader)
