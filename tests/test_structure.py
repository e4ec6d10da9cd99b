"""Rules for the source as a whole, beyond the layers that import-linter holds."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA_LIBRARIES = {"duckdb", "numpy", "pandas", "polars", "pyarrow"}


@pytest.fixture(scope="module")
def modules():
    """The syntax tree of every module of the core and the plugins, by its name."""
    found = {}
    for path in (path for folder in ("barca", "barca_core", "plugins") for path in (ROOT / folder).rglob("*.py")):
        packages = [parent.name for parent in path.parents if (parent / "__init__.py").exists()]
        found[".".join([*reversed(packages), path.stem]).removesuffix(".__init__")] = ast.parse(path.read_bytes())
    return found


def imports(tree, modules):
    """All that a module imports, in functions and under TYPE_CHECKING too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in modules else node.module


def classes(modules):
    return [(name, node) for name, tree in modules.items() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]


def test_no_modules_import_each_other_in_a_circle(modules):
    graph = {name: set(imports(tree, modules)) - {name} for name, tree in modules.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_no_class_name_is_defined_twice(modules):
    places = {}
    for module, node in classes(modules):
        places.setdefault(node.name.lstrip("_"), []).append(module)
    assert {name: where for name, where in places.items() if len(where) > 1} == {}


def test_every_class_has_a_docstring(modules):
    assert [f"{module}.{node.name}" for module, node in classes(modules) if not ast.get_docstring(node)] == []


def test_the_core_imports_no_data_library(modules):
    core = {name: tree for name, tree in modules.items() if name.partition(".")[0] == "barca_core"}
    found = {(name, each.partition(".")[0]) for name, tree in core.items() for each in imports(tree, modules)}
    assert sorted((name, library) for name, library in found if library in DATA_LIBRARIES) == []
