"""The project's modules: what each is called, and which others its imports load."""

import os
import re
import sys
from typing import Any

from barca_core.analysis.facts import COMPUTED, STAR, FileFacts, Import
from barca_core.analysis.files import ScannedFile, ScannedFiles
from barca_core.analysis.finder import ExternalModule, ModuleFinder, ModuleLocation
from barca_core.model.digests import digest_of

_NO_FILE = ScannedFile("", False, FileFacts(), b"", b"")


class SourceModule:
    """A module whose source is followed, with what is known of it so far."""

    def __init__(
        self, name: str, path: str, location: ModuleLocation, parent: "SourceModule | None", base: str
    ) -> None:
        self.name = name
        # As in `Module.path`.
        self.path = path
        self.location = location
        self.parent = parent
        # The folder that its top-level package was found in.
        self.base = base
        self.file = _NO_FILE
        self.facts = _NO_FILE.facts
        self.ready = False
        self.submodules: dict[str, Found] = {}
        self.tops: dict[str, Found] = {}
        # What importing it loads, each with the position of the statement, and what its functions may load too.
        self.loads: list[tuple[int, SourceModule]] = []
        self.children: list[SourceModule] = []
        self.may_load: dict[SourceModule, None] = {}
        # The modules that its imports were found to name, by level and name, and the folders that it alone searches.
        self.named: dict[tuple[int, str], Found] = {}
        self.own_folders: tuple[tuple[str, ...], tuple[str, ...]] | None = None


Found = SourceModule | ExternalModule | None


def importable(module: SourceModule) -> tuple[SourceModule, ...]:
    """The modules that importing this one, or calling its functions, loads directly."""
    return *module.children, *module.may_load


class Modules:
    """The project modules that have been found so far, and the look-ups that find more."""

    def __init__(self, files: ScannedFiles, finder: ModuleFinder) -> None:
        self.files = files
        self.finder = finder
        self.disk = files.disk
        self.all: list[SourceModule] = []
        self._by_name: dict[str, SourceModule] = {}
        self._by_path: dict[str, SourceModule] = {}
        self._tops: dict[tuple[Any, ...], Found] = {}
        self._matching: dict[tuple[Any, ...], tuple[SourceModule, ...]] = {}
        self._followed = 0

    def at(self, path: str) -> SourceModule:
        """The module of a file under the root, by the name that it has when it is run as a pipeline."""
        if path not in self._by_path:
            folder = self._base_of(path)
            *packages, stem = self.disk.absolute(path).removeprefix(f"{folder}/").split("/")
            module = None
            for part in packages:
                folder = f"{folder}/{part}"
                init = f"{folder}/__init__.py" if self.disk.has(folder, "__init__.py") else ""
                module = self._place(module, part, ModuleLocation(init, (folder,)))
            if module is None or stem != "__init__.py":
                module = self._place(module, stem.removesuffix(".py"), ModuleLocation(f"{folder}/{stem}"))
            self._by_path[path] = module
        return self.read(self._by_path[path])

    def read(self, module: SourceModule) -> SourceModule:
        if not module.ready:
            module.ready = True
            if module.location.file:
                module.file = self.files.get(module.path)
                module.facts = module.file.facts
            if module.facts.search:
                self.finder.added += [each for each in self._added_by(module) if each not in self.finder.added]
                self.finder.adds_unknown |= None in module.facts.search
                self._tops.clear()
        return module

    def follow_imports(self) -> None:
        """Read every module that the known ones may load. Each wave of new files is scanned together."""
        while wave := self.all[self._followed :]:
            self._followed = len(self.all)
            self.files.prepare(module.path for module in wave if module.location.file)
            for module in wave:
                self.read(module)
            for module in wave:
                loads = {module.parent: -1} if module.parent else {}
                for position, imported in module.facts.imports:
                    for loaded in self.loaded_by(module, imported):
                        module.may_load[loaded] = None
                        if position >= 0:
                            loads.setdefault(loaded, position)
                module.loads = [(position, loaded) for loaded, position in loads.items()]
                module.children = list(loads)

    def find(self, importer: SourceModule, level: int, name: str) -> tuple[Found, list[str]]:
        """The module that an import names, or else the last thing found on the way and the parts after it."""
        if known := importer.named.get((level, name)):
            return known, []
        parts = name.split(".") if name else []
        found: Found = importer
        if level:
            for _ in range(level - bool(importer.location.folders)):
                found = found.parent if isinstance(found, SourceModule) else None
        elif parts:
            found = self._top(importer, parts[0])
            if not isinstance(found, SourceModule):
                return found, parts
            del parts[0]
        for number, part in enumerate(parts):
            found = self.submodule(found, part) if isinstance(found, SourceModule) else found
            if not isinstance(found, SourceModule):
                return found, parts[number:]
        importer.named[level, name] = found
        return found, []

    def submodule(self, package: SourceModule, name: str) -> Found:
        if not package.location.folders:
            return None
        if name not in package.submodules:
            found = self.finder.search(package.location.folders, name)
            if found is None and package.location.distributions:
                found = ExternalModule(package.location.distributions)
            package.submodules[name] = (
                self._register(package, name, found) if isinstance(found, ModuleLocation) else found
            )
        return package.submodules[name]

    def submodule_names(self, package: SourceModule) -> list[str]:
        return self._names_in(package.location.folders) if package.location.folders else []

    def loaded_by(self, importer: SourceModule, imported: Import) -> list[SourceModule]:
        """The modules that an import runs. Each loads its parents by itself."""
        level, name, taken = imported
        if taken == COMPUTED:
            return [module for module in self.matching(importer, level, name) if not self.read(module).facts.error]
        found, rest = self.find(importer, level, name)
        if not isinstance(found, SourceModule):
            # The packages above a native or missing module still run.
            above = name.split(".")[: -len(rest)]
            return self.loaded_by(importer, (level, ".".join(above), "")) if above else []
        if not (taken and found.location.folders):
            return [found]
        names = self.read(found).facts.exports or () if taken == STAR else (taken,)
        return [found, *(each for name in names if isinstance(each := self.submodule(found, name), SourceModule))]

    def matching(self, importer: SourceModule, level: int, prefix: str) -> tuple[SourceModule, ...]:
        """Every module whose name starts with a prefix."""
        # Only an importer with folders of its own can see other modules than the rest, or under other names.
        key = importer if level or any(self._own_folders(importer)) else None, level, prefix, len(self.finder.added)
        if key not in self._matching:
            self._matching[key] = tuple(self._search(importer, level, prefix))
        return self._matching[key]

    def _search(self, importer: SourceModule, level: int, prefix: str) -> list[SourceModule]:
        package_name, _, start = prefix.rpartition(".")
        pending: list[Found] = []
        if level or package_name:
            package, _ = self.find(importer, level, package_name)
            if isinstance(package, SourceModule):
                pending = [self.submodule(package, n) for n in self.submodule_names(package) if n.startswith(start)]
        else:
            folders = (self.finder.root, *self._own_folders(importer)[0], *self.finder.added)
            pending = [self._top(importer, name) for name in self._names_in(folders) if name.startswith(start)]
        for module in pending:
            if isinstance(module, SourceModule):
                pending += [self.submodule(module, name) for name in self.submodule_names(module)]
        return [module for module in pending if isinstance(module, SourceModule)]

    def _names_in(self, folders: tuple[str, ...]) -> list[str]:
        names = {path.partition("/")[0].removesuffix(".py") for folder in folders for path in self.disk.walk(folder)}
        return sorted(name for name in names if "." not in name and name != "__init__")

    def _added_by(self, module: SourceModule) -> list[str]:
        return [os.path.normpath(self.disk.absolute(folder)) for folder in module.facts.search if folder is not None]

    def _own_folders(self, module: SourceModule) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """A pipeline file sees the files beside it, as a script does. In a package, they come after all else."""
        beside = os.path.dirname(module.location.file) if module.file.may_declare else module.base
        if beside in (self.finder.root, *self.finder.packages.folders):
            return tuple(self._added_by(module)), ()
        if module.file.may_declare and self.disk.has(beside, "__init__.py"):
            return tuple(self._added_by(module)), (beside,)
        return (*self._added_by(module), beside), ()

    def _top(self, importer: SourceModule, name: str) -> Found:
        if name not in importer.tops:
            importer.own_folders = importer.own_folders or self._own_folders(importer)
            key = name, *importer.own_folders
            if key not in self._tops:
                self._tops[key] = self._locate(*key)
            found = self._tops[key]
            # A pipeline named after the library that it uses does not mean itself.
            if isinstance(found, SourceModule) and found.path == importer.path and found is not importer:
                found = self._locate(name, (), ()) or importer
            if found is None:
                return None
            importer.tops[name] = found
        return importer.tops[name]

    def _locate(self, name: str, first: tuple[str, ...], last: tuple[str, ...]) -> Found:
        found = self.finder.top(name, first, last)
        if not isinstance(found, ModuleLocation):
            return found
        hides_another = first and self.finder.top(name) not in (None, found)
        return self._register(None, _unique(name, self._path_of(found)) if hides_another else name, found)

    def _place(self, parent: SourceModule | None, name: str, location: ModuleLocation) -> SourceModule:
        """The module at a location, under its own name if an import of that name would find it."""
        found: Found = None
        if name.isidentifier() and parent:
            found = self.submodule(parent, name)
        elif name.isidentifier() and name not in sys.stdlib_module_names:
            found = self._locate(name, (), ())
        is_there = isinstance(found, SourceModule) and found.location.file == location.file
        if is_there and isinstance(found, SourceModule) and set(location.folders) <= set(found.location.folders):
            return found
        return self._register(parent, _unique(name, self._path_of(location)), location)

    def _register(self, parent: SourceModule | None, name: str, location: ModuleLocation) -> SourceModule:
        path = self._path_of(location)
        name = f"{parent.name}.{name}" if parent else name
        if name in self._by_name and self._by_name[name].path != path:
            name = _unique(name, path)
        if name not in self._by_name:
            base = (
                parent.base if parent else os.path.dirname(location.folders[0] if location.folders else location.file)
            )
            self._by_name[name] = SourceModule(name, path, location, parent, base)
            self.all.append(self._by_name[name])
        return self._by_name[name]

    def _path_of(self, location: ModuleLocation) -> str:
        return self.disk.relative(location.file or location.folders[0])

    def _base_of(self, path: str) -> str:
        """The root, unless the file is in a package below src/ or another folder of the root that is on sys.path."""
        root = self.finder.root
        for folder in (f"{root}/src", *self.finder.packages.folders):
            inside = self.disk.absolute(path).removeprefix(f"{folder}/")
            if folder.startswith(f"{root}/") and not inside.startswith("/") and "/" in inside:
                top = path.partition("/")[0]
                from_root = re.search(
                    rf"(?m)^\s*(?:from|import) +{re.escape(top)}\b".encode(), self.files.get(path).source
                )
                if not from_root and not self.disk.has(folder, "__init__.py"):
                    return folder
        return root


def _unique(name: str, path: str) -> str:
    plain = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f"{'_' * (not plain.isidentifier())}{plain}_{digest_of(path)[:8]}"
