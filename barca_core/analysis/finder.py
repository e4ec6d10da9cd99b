"""Finds on disk what an import would find, without importing anything."""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES

from barca_core.analysis.disk import Disk
from barca_core.analysis.packages import Packages
from barca_core.model.tuples import NamedTuple

# A worker has these before it looks at the project, so no project file can stand in for them.
_PRELOADED = frozenset(
    {"__future__", "__main__", "abc", "barca", "barca_core", "codecs", "collections", "encodings", "enum", "functools"}
    | {"importlib", "io", "operator", "os", "re", "site", "stat", "types", "typing", *sys.builtin_module_names}
)


class ModuleLocation(NamedTuple):
    """Where a module is on disk, if the analysis reads its source."""

    # Absolute. "" for a namespace package.
    file: str
    # Where its submodules are, if it is a package.
    folders: tuple[str, ...] = ()
    # The distributions that also fill it, if it is a namespace package.
    distributions: tuple[str, ...] = ()


class ExternalModule(NamedTuple):
    """A module that counts by its package's version. One with no distributions or files is Python's, or barca's."""

    distributions: tuple[str, ...] = ()
    # Hashed whole: native modules that no distribution accounts for.
    files: tuple[str, ...] = ()


class ModuleFinder:
    """Searches the folders that an import would search, in the same order."""

    def __init__(self, disk: Disk, packages: Packages) -> None:
        self.disk = disk
        self.packages = packages
        self.root = disk.root
        # The folders that project code puts on sys.path, and whether it adds some that can't be worked out.
        self.added: list[str] = []
        self.adds_unknown = False

    def top(
        self, name: str, first: tuple[str, ...] = (), last: tuple[str, ...] = ()
    ) -> ModuleLocation | ExternalModule | None:
        """A top-level module. `first` and `last` are the importer's own folders, around those that all share."""
        if name in _PRELOADED:
            return ExternalModule()
        if name in sys.stdlib_module_names:
            found = self.search((self.root,), name)
            return found if isinstance(found, ModuleLocation) and found.file else ExternalModule()
        shared = (self.root, *self.added, *self.packages.folders, f"{self.root}/src")
        return (
            self.search((*first, *shared, *last), name)
            or self._editable(name)
            or self._anywhere(name)
            or self._archives()
        )

    def search(self, folders: tuple[str, ...], name: str) -> ModuleLocation | ExternalModule | None:
        has = self.disk.has
        portions: list[str] = []
        distributions: list[str] = []
        for folder in dict.fromkeys(folders):
            inside = f"{folder}/{name}"
            if has(folder, name) and has(inside, "__init__.py"):
                return self._installed(folder, name) or ModuleLocation(f"{inside}/__init__.py", (inside,))
            for entry in (name + suffix for suffix in EXTENSION_SUFFIXES):
                if has(folder, entry):
                    return self._installed(folder, entry) or ExternalModule(files=(f"{folder}/{entry}",))
            if has(folder, f"{name}.py"):
                return self._installed(folder, f"{name}.py") or ModuleLocation(f"{inside}.py")
            if has(folder, name) and has(inside, "."):
                installed = self._installed(folder, name, shared=True)
                distributions += installed.distributions if installed else ()
                portions += [] if installed else [inside]
        if portions:
            return ModuleLocation("", tuple(portions), tuple(distributions))
        return ExternalModule(tuple(distributions)) if distributions else None

    def _installed(self, folder: str, entry: str, shared: bool = False) -> ExternalModule | None:
        providers = self.packages.providers(folder, entry, shared) if folder in self.packages.folders else []
        return ExternalModule(tuple(providers)) if providers else None

    def _editable(self, name: str) -> ModuleLocation | ExternalModule | None:
        """Some editable installs add an import hook in place of a folder on sys.path."""
        for hook in sys.meta_path:
            if "editable" in getattr(hook, "__module__", "") and (spec := hook.find_spec(name, None)):
                folders = tuple(spec.submodule_search_locations or ())
                file = spec.origin if spec.has_location and spec.origin else ""
                return (
                    ModuleLocation(file, folders) if not file or file.endswith(".py") else ExternalModule(files=(file,))
                )
        return None

    def _archives(self) -> ExternalModule | None:
        """What is found nowhere else may be in a zip file on sys.path."""
        folders = (*self.added, *self.packages.folders)
        archives = [each for each in folders if self.disk.has(*os.path.split(each)) and not self.disk.has(each, ".")]
        return ExternalModule(files=tuple(archives)) if archives else None

    def _anywhere(self, name: str) -> ModuleLocation | ExternalModule | None:
        if not self.adds_unknown:
            return None
        endings = (f"/{name}.py", f"/{name}/__init__.py")
        paths = [f"{self.root}/{path}" for path in self.disk.walk(self.root)]
        folders = sorted({path.removesuffix(end) for path in paths for end in endings if path.endswith(end)})
        if len(folders) > 1:
            return ExternalModule(
                files=tuple(path for path in paths if os.path.dirname(path).startswith(tuple(folders)))
            )
        return self.search(tuple(folders), name)
