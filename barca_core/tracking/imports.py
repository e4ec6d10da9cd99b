"""Patches each library as it is imported, and records source files that are imported from outside the project."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from barca_core.tracking.recorder import Recorder
from barca_core.tracking.states import locate
from barca_core.tracking.step import merge

_ARROW = ("", ".csv", ".json", ".feather", ".ipc", ".orc", ".fs", ".dataset", ".parquet.core")
# The module in `libraries` whose `patch` function takes each of these.
_PATCHERS = {
    **{f"pyarrow{name}": "arrow" for name in _ARROW},
    "polars": "polars",
    "duckdb": "duckdb",
    "sqlite3": "sqlite",
    "jinja2.environment": "caches",
    "multiprocessing.spawn": "spawning",
    "linecache": "caches",
    "dotenv.variables": "settings",
    "pydantic_settings": "settings",
}


class Imports:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def install(self) -> None:
        for name in _PATCHERS:
            if name in sys.modules:
                self._patch(sys.modules[name])
        sys.meta_path.insert(0, self)
        recorder, get_code = self._recorder, SourceFileLoader.get_code

        def get_fresh_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = loader.path
            if not recorder.active or path.startswith(recorder.stack.installed) or not self._note_source(name, path):
                return get_code(loader, name)
            # A .pyc can be out of date with the content that was just recorded.
            return loader.source_to_code(recorder.quietly(loader.get_data, path), path)

        setattr(SourceFileLoader, "get_code", get_fresh_code)  # noqa: B010

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _PATCHERS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and isinstance(spec.loader, SourceFileLoader) and not self._hides_pythons(name, spec.loader.path):
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                self._patch(module)

            loader.exec_module = execute_and_patch
        return spec

    def is_users(self, module: str, path: str) -> bool:
        ours = module.partition(".")[0] == "barca" or module.startswith("barca_")
        return not (ours or self._recorder.stack.is_installed(path))

    def _hides_pythons(self, module: str, path: str) -> bool:
        return module in sys.stdlib_module_names and self.is_users(module, path)

    def _patch(self, module: ModuleType) -> None:
        patcher = self._recorder.quietly(import_module, f"barca_core.tracking.libraries.{_PATCHERS[module.__name__]}")
        patcher.patch(module, self._recorder)

    def _note_source(self, module: str, path: str) -> bool:
        recorder = self._recorder

        def note() -> bool:
            if not self.is_users(module, path) or not recorder.stack.has_user():
                return False
            if name := recorder.names.of(path):
                merge(recorder.imported, ("file", name), recorder.disk.content(locate(recorder.root, name))[0])
            return True

        return bool(recorder.quietly(note))
