"""Patches each library as it is imported, and records source files that are imported from outside the project."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial, wraps
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from barca_core.model.results import UNSTABLE, AccessKind
from barca_core.plugin.files import locate
from barca_core.tracking.accesses import merge
from barca_core.tracking.libraries import LibraryRecorder
from barca_core.tracking.native import NativeCodeTracker
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.wrapping import Function

Patch = Callable[[ModuleType], object]


class ImportTracker:
    """A finder that loads a library's `tracking` part when the library is looked for, and then applies its patches."""

    def __init__(self, recorder: Recorder, native: NativeCodeTracker, patches: dict[str, Patch]) -> None:
        self._recorder, self._native = recorder, native
        # By module.
        self._patches = {name: [patch] for name, patch in patches.items()}
        # By top-level module, the libraries whose parts are yet to be loaded.
        self._waiting: dict[str, list[str]] = {}
        for provider in recorder.registry.providers("library"):
            for package in provider.claims:
                self._waiting.setdefault(package, []).append(provider.name)

    def install(self) -> None:
        for package in self._waiting.keys() & sys.modules.keys():
            self._load_parts(package)
        for name in [name for name in self._patches if name in sys.modules]:
            self._patch(name)
        sys.meta_path.insert(0, self)
        # A plain function, since a look-alike is slower and this runs for every module.
        SourceFileLoader.get_code = self._recording_source(SourceFileLoader.get_code)  # type: ignore[method-assign]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self._waiting:
            self._load_parts(name)
        if name not in self._patches:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if isinstance(loader, SourceFileLoader | ExtensionFileLoader) and not self._hides_pythons(name, loader.path):

            def execute_and_patch(module: ModuleType) -> None:
                del vars(loader)["exec_module"]
                with self._native.importing_quietly() if name in self._native.quiet else nullcontext():
                    loader.exec_module(module)
                self._patch(name, module)

            vars(loader)["exec_module"] = execute_and_patch
        elif spec and spec.origin and not self._hides_pythons(name, spec.origin):
            self._recorder.lasting[AccessKind.UNRECORDED, f"{name} is not loaded from a file of its own"] = UNSTABLE
        return spec

    def _hides_pythons(self, module: str, path: str) -> bool:
        return module in sys.stdlib_module_names and self._recorder.stack.is_users(module, path)

    def _load_parts(self, package: str) -> None:
        for library in self._waiting.pop(package, ()):
            self._attempt(library, partial(self._load_part, library, package))

    def _load_part(self, library: str, package: str) -> None:
        if part := self._recorder.registry.library_part(library, "tracking"):
            self._recorder.stack.tracking_parts.add(part.__name__)
            self._recorder.library_variables += part.TRACKING.own_variables
            if part.TRACKING.imports_quietly:
                self._native.quiet.add(package)
                self._patches.setdefault(package, [])
            tracking = LibraryRecorder(self._recorder, package)
            for name, patch in part.TRACKING.patches.items():
                if name.partition(".")[0] == package:
                    self._patches.setdefault(name, []).append(partial(_apply, patch, tracking))

    def _patch(self, name: str, module: ModuleType | None = None) -> None:
        for patch in self._patches[name]:
            self._attempt(name, partial(patch, module or sys.modules[name]))

    def _attempt(self, subject: str, action: Callable[[], object]) -> None:
        """A library that can't be patched still works, but no result of this process is served again."""
        try:
            self._recorder.quietly(action)
        except Exception as error:
            self._recorder.lasting[AccessKind.UNRECORDED, f"{subject}: {type(error).__name__}: {error}"] = UNSTABLE

    def _recording_source(self, get_code: Function) -> Function:
        recorder = self._recorder

        @wraps(get_code)
        def get_fresh_code(loader: Any, fullname: str) -> CodeType | None:
            is_outside = isinstance(loader, SourceFileLoader) and not str(loader.path).startswith(
                recorder.stack.installed
            )
            source = recorder.observe(self._read_source, loader, fullname) if is_outside else None
            # A .pyc can be out of date with the content that was just recorded.
            code: CodeType = (
                get_code(loader, fullname) if source is None else loader.source_to_code(source, loader.path)
            )
            return code

        return get_fresh_code

    def _read_source(self, loader: SourceFileLoader, module: str) -> bytes | None:
        """None unless the user's code is importing a file of the user's."""
        recorder, path = self._recorder, str(loader.path)
        if recorder.forward and (hashed := recorder.stack.modules.get(path)):
            # A child of the step runs the bytes that were hashed, as the step does.
            return hashed.source
        if not recorder.stack.is_users(module, path) or not recorder.stack.has_user():
            return None
        if name := recorder.names.of(path):
            merge(recorder.lasting, (AccessKind.FILE, name), recorder.files.content(locate(recorder.root, name)).digest)
        try:
            return loader.get_data(path)
        except OSError:
            return None


def _apply(
    patch: Callable[[ModuleType, LibraryRecorder], object], tracking: LibraryRecorder, module: ModuleType
) -> None:
    patch(module, tracking)
