"""Runs the analysis over the standard library and pandas, and checks that reformatting changes no digest.

python benchmarks/corpus.py [FOLDER ...]
"""

import ast
import gc
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from barca_core.analysis.definitions import Definitions
from barca_core.analysis.disk import Disk
from barca_core.analysis.facts import UnitFlag
from barca_core.analysis.files import ScannedFiles
from barca_core.analysis.finder import ModuleFinder
from barca_core.analysis.links import ReferenceGraph
from barca_core.analysis.modules import Modules
from barca_core.analysis.names import NameResolver
from barca_core.analysis.packages import Packages
from barca_core.analysis.scan import FileScanner, scan
from barca_treesitter.libraries import library_effect

BATCH = 25


def statements(tree: ast.Module) -> list[ast.AST]:
    found: list[ast.AST] = [tree]
    for node in found:
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            found += getattr(node, block, ())
    return found


def meanings(source: bytes) -> list[object]:
    """All that goes into the digests of a file's statements, with the whitespace of docstrings removed."""
    tree = ast.parse(source)
    for node in statements(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            node.value.value = "".join(node.value.value.split())
    return [(unit.own, unit.references, unit.traits, unit.doc) for unit in FileScanner("", tree, b"").units]


def compare(folder: Path, paths: list[Path], counts: Counter[str]) -> None:
    with tempfile.TemporaryDirectory() as copy:
        for number, path in enumerate(paths):
            shutil.copyfile(path, f"{copy}/{number}.py")
        subprocess.run([sys.executable, "-m", "ruff", "format", "--isolated", "--no-cache", "-s", copy])
        for number, path in enumerate(paths):
            source = path.read_bytes()
            facts, _ = scan(str(path), source, True)
            counts["files"] += 1
            if facts.error:
                counts["files that Python refuses"] += 1
                continue
            tree = ast.parse(source)
            functions = [n for n in statements(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
            decorated = {(function.name, function.end_lineno) for function in functions if function.decorator_list}
            counts["decorated functions"] += len(decorated)
            counts["WRONG: lost by the parser"] += max(0, len(decorated) - len(facts.decorated))
            original = meanings(source)
            counts["statements"] += len(original)
            versions = {
                "ruff format": Path(f"{copy}/{number}.py").read_bytes(),
                "ast.unparse": ast.unparse(tree).encode(),
            }
            for tool, version in versions.items():
                changed = sum(a != b for a, b in zip(original, meanings(version), strict=True))
                counts[f"WRONG: changed by {tool}"] += changed
                if changed:
                    print(f"{path.relative_to(folder)}: {changed} changed by {tool}")


def link(folder: Path, paths: list[Path], counts: Counter[str]) -> None:
    """Treat some files as one project, and every function in them as a step."""
    names = [str(path.relative_to(folder.parent if (folder / "__init__.py").exists() else folder)) for path in paths]
    with tempfile.TemporaryDirectory() as root:
        for name, path in zip(names, paths, strict=True):
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, Path(root, name))
        disk = Disk(root, {})
        modules = Modules(ScannedFiles(disk, {}, may_fork=False), ModuleFinder(disk, Packages(disk, [])))
        found = [modules.at(name) for name in names]
        steps = [
            (m, index) for m in found for index, unit in enumerate(m.facts.units) if unit.traits & UnitFlag.FUNCTION
        ]
        definitions = Definitions(ReferenceGraph(NameResolver(modules), count_packages=False), steps, library_effect)
        counts["functions hashed as steps"] += len([definitions.of(*step) for step in steps])


def main() -> int:
    warnings.simplefilter("ignore")
    gc.disable()
    folders = [Path(name).resolve() for name in sys.argv[1:]]
    wrong = 0
    for folder in folders or [Path(os.__file__).parent, Path(find_spec("pandas").origin).parent]:
        paths = sorted(path for path in folder.rglob("*.py") if "site-packages" not in path.relative_to(folder).parts)
        counts: Counter[str] = Counter()
        for start in range(0, len(paths), BATCH):
            compare(folder, paths[start : start + BATCH], counts)
            link(folder, paths[start : start + BATCH], counts)
            gc.collect()
            print(f"{counts['files']} of {len(paths)} files", end="\r", file=sys.stderr)
        print(folder.name, *(f"  {count:>8,} {what}" for what, count in counts.items()), sep="\n", flush=True)
        wrong += sum(count for what, count in counts.items() if what.startswith("WRONG"))
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
