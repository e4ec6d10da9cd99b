"""Imports project modules from the bytes that were hashed, whatever the files hold by now."""

import _imp
import marshal
import os
from collections.abc import Mapping
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType

from barca_core.model.nodes import Module


class ProjectFinder:
    """The entry of `sys.meta_path` that serves the project's modules."""

    def __init__(self, root: str, modules: Mapping[str, Module]) -> None:
        self._root = root
        self._modules = modules

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (module := self._modules.get(name)) is None:
            return None
        location = os.path.normpath(os.path.join(self._root, module.path))
        if not module.code:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [location]
            return spec
        spec = ModuleSpec(name, _Loader(module, location), origin=location)
        spec.has_location = True
        if module.is_package:
            spec.submodule_search_locations = [os.path.dirname(location)]
        return spec


class _Loader(SourceFileLoader):
    """Loads one module from its hashed bytes. Tools that ask a loader for source get those too."""

    def __init__(self, module: Module, location: str) -> None:
        super().__init__(module.name, location)
        self._module = module

    def get_code(self, fullname: str) -> CodeType:
        code: CodeType = marshal.loads(self._module.code)
        _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined, unused-ignore]
        return code

    def get_data(self, path: str) -> bytes:
        return self._module.source if path == self.path else super().get_data(path)
