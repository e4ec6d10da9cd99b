"""Finds the nodes of a project's Python files, and hashes all the code that each reaches."""

import os
from collections.abc import Iterator, Sequence

from barca_core.analysis.definitions import Definitions
from barca_core.analysis.files import ScannedFiles
from barca_core.analysis.finder import ExternalModule, ModuleFinder
from barca_core.analysis.links import ReferenceGraph
from barca_core.analysis.modules import Modules, SourceModule, importable
from barca_core.analysis.names import NameResolver
from barca_core.model.kinds import TRAITS
from barca_core.model.nodes import Module
from barca_core.plugin import Options, read_options
from barca_core.plugin.parsers import ModuleSpec, NodeSpec, Parsed, Problem, Sources
from barca_treesitter.functions import PipelineFile, syntax_problem
from barca_treesitter.libraries import library_effect


class PythonParser:
    """The parser for `.py` files. It also reads the Python files that their inputs come from."""

    def __init__(self, options: Options) -> None:
        read_options("treesitter", options)

    def parse(self, paths: Sequence[str], sources: Sources) -> Parsed:
        files = ScannedFiles(sources.disk, sources.notes or {}, sources.may_fork)
        modules = Modules(files, ModuleFinder(sources.disk, sources.packages))
        names = NameResolver(modules)
        pipelines = _read([path for path in paths if files.may_declare(path) or path in sources.named], names, sources)
        functions = [(file.module, unit) for file in pipelines for unit in file.units.values()]
        definitions = Definitions(ReferenceGraph(names, sources.count_packages), functions, library_effect)
        sources.shown.update({module.path: module.file.source for module in modules.all if module.location.file})
        return Parsed(
            nodes=[_hashed(spec, file, definitions) for file in pipelines for spec in file.nodes],
            problems=[each for file in pipelines for each in (*file.problems, *_changed_arguments(file, definitions))],
            groups=[group for file in pipelines for group in file.groups],
            warnings=[("other_checkout", message) for message in _other_checkouts(modules)],
            parts=definitions.parts,
            modules=[_module_spec(module, definitions) for module in modules.all],
            notes=files.entries,
        )


def _read(paths: list[str], names: NameResolver, sources: Sources) -> list[PipelineFile]:
    read: dict[str, PipelineFile] = {}
    names.modules.files.prepare(paths)
    while paths:
        modules = [names.modules.at(path) for path in paths]
        names.modules.follow_imports()
        wave = [PipelineFile(module, names, sources) for module in modules]
        read.update(zip(paths, wave, strict=True))
        needed = dict.fromkeys(path for file in wave for path in file.needed_files())
        paths = [path for path in needed if path.endswith(".py") and path not in read]
    return list(read.values())


def _hashed(spec: NodeSpec, file: PipelineFile, definitions: Definitions) -> NodeSpec:
    if spec.problem:
        return spec
    module, unit = file.module, file.units[spec.line]
    code, broken = definitions.of(module, unit)
    if broken:
        return spec._replace(problem=syntax_problem(broken))
    if TRAITS[spec.kind].observes or spec.options.get("cutoff"):
        code = code._replace(behind_value=definitions.packages(module, unit))
    for name, keys in spec.partitions.items():
        if any(definitions.is_changed(module, each) for each in file.reader.names_in.get(keys, ())):
            spec = spec._replace(partitions={**spec.partitions, name: ""})
    return spec._replace(code=code)


def _changed_arguments(file: PipelineFile, definitions: Definitions) -> Iterator[Problem]:
    for module, name, line in file.reader.relied_on:
        if definitions.is_changed(module, name):
            message = f"this argument uses '{name}', which a statement may change when the file is imported."
            yield Problem(file.module.path, line, message, "Write the value in the decorator.")


def _module_spec(module: SourceModule, definitions: Definitions) -> ModuleSpec:
    source, code = module.file.source, module.file.code
    tops = {name: top.name for name, top in module.tops.items() if isinstance(top, SourceModule)}
    if renamed := {name: new for name, new in tops.items() if new != name}:
        from barca_core.analysis.renaming import redirected_code

        code = redirected_code(module.path, source, renamed)
    # Python itself must put together a namespace package that installed packages share.
    imports = tuple([each.name for each in importable(module) if not each.location.distributions])
    is_package = bool(module.location.folders)
    loaded = {name.partition(".")[0] for at, (level, name, _) in module.facts.imports if at >= 0 and not level}
    libraries = [name for name in loaded if isinstance(top := module.tops.get(name), ExternalModule) and any(top)]
    rewriting = module.facts.is_script, tuple(renamed.items())
    hashed = Module(module.name, module.path, is_package, source, code, definitions.remembers(module), *rewriting)
    return ModuleSpec(hashed, imports, tuple(sorted(libraries)))


def _other_checkouts(modules: Modules) -> list[str]:
    """A message for each package that is imported from elsewhere, though the root has a file in the same place."""
    disk, messages = modules.disk, {}
    for module in modules.all:
        top = module.name.partition(".")[0]
        is_foreign = os.path.isabs(module.path) or module.base in modules.finder.packages.folders
        if not (is_foreign and module.location.file) or top in messages:
            continue
        folders = module.base.strip("/").split("/")
        for start in range(len(folders), -1, -1):
            own_base = os.path.join(disk.root, *folders[start:])
            own = own_base + module.location.file.removeprefix(module.base)
            if disk.has(*os.path.split(own)) and os.path.realpath(own) != os.path.realpath(module.location.file):
                messages[top] = (
                    f"'{top}' is imported from another checkout, /{'/'.join(folders[:start])}, and not from this "
                    f"project: steps run {module.location.file} in place of {disk.relative(own)}. Give this checkout "
                    f"an environment of its own, or put {own_base} first on PYTHONPATH"
                )
                break
    return list(messages.values())
