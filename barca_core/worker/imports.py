"""Imports project modules from the bytes that were hashed, whatever the files hold by now."""

import _ast
import _imp
import marshal
import os
import warnings
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from barca_core.model.nodes import Module

if TYPE_CHECKING:
    from barca_core.tracking.tracker import Tracker

_PLACEHOLDER = "\0barca tracker"


class ProjectFinder:
    """The entry of `sys.meta_path` that serves the project's modules."""

    def __init__(self, root: str, modules: Mapping[str, Module], tracker: "Tracker | None" = None) -> None:
        self._tracker = tracker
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
        loader = _TrackedLoader(module, location, self._tracker) if self._tracker else _Loader(module, location)
        spec = ModuleSpec(name, loader, origin=location)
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


class _TrackedLoader(_Loader):
    """Also lets the tracker tell which statement of the module was running when native code read a file."""

    def __init__(self, module: Module, location: str, tracker: "Tracker") -> None:
        super().__init__(module, location)
        self._tracker = tracker

    def exec_module(self, module: ModuleType) -> None:
        with self._tracker.importing(self._module):
            lines = self._tracker.holders_in(self._module)
            exec(self._with_scopes(lines) if lines else self.get_code(self.name), vars(module))

    def _with_scopes(self, spans: Sequence[tuple[int, int]]) -> CodeType:
        """The module's code, in which each of these statements runs inside the tracker's `scope`."""
        with warnings.catch_warnings(action="ignore"):
            tree: Any = self._tree()
            for index, statement in enumerate(tree.body):
                if getattr(statement, "module", "") != "__future__" and any(
                    a <= statement.lineno <= z for a, z in spans
                ):
                    at: Any = {"lineno": statement.lineno, "end_lineno": statement.lineno, "col_offset": 0}
                    method = _ast.Attribute(_ast.Constant(_PLACEHOLDER, **at), "scope", _ast.Load(), **at)
                    tree.body[index] = _ast.With([_ast.withitem(_ast.Call(method, [], [], **at))], [statement], **at)
            code: CodeType = compile(tree, self.path, "exec", dont_inherit=True)
        return code.replace(co_consts=tuple(self._tracker if each == _PLACEHOLDER else each for each in code.co_consts))

    def _tree(self) -> object:
        """The syntax tree that `Module.code` was compiled from."""
        module = self._module
        if not (module.is_script or module.renamed):
            return compile(module.source, self.path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        from barca_core.analysis.renaming import running_tree

        return running_tree(module.source, dict(module.renamed))
