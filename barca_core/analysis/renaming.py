"""Two folders can each hold a `helpers.py`, but a name stands for one module, so their importers are redirected."""

import ast
import marshal
import warnings

from barca_core.analysis.scripts import without_script
from barca_core.analysis.syntax import last_name


def redirected_code(path: str, source: bytes, names: dict[str, str]) -> bytes:
    with warnings.catch_warnings(action="ignore"):
        return marshal.dumps(compile(running_tree(source, names), path, "exec", dont_inherit=True, optimize=0))


def running_tree(source: bytes, names: dict[str, str]) -> ast.Module:
    """What a worker runs of a file: no script, and imports of these top-level names load the modules with the new."""
    tree = without_script(ast.parse(source))
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            node.module = _renamed(node.module, names)
        elif isinstance(node, ast.Import):
            node.names = [ast.copy_location(new, alias) for alias in node.names for new in _aliases(alias, names)]
        elif isinstance(node, ast.Call) and last_name(node) == "import_module":
            for name in node.args[:1]:
                if isinstance(name, ast.Constant) and isinstance(name.value, str):
                    name.value = _renamed(name.value, names)
    return tree


def _renamed(dotted: str, names: dict[str, str]) -> str:
    top, dot, rest = dotted.partition(".")
    return f"{names.get(top, top)}{dot}{rest}"


def _aliases(alias: ast.alias, names: dict[str, str]) -> list[ast.alias]:
    top = alias.name.partition(".")[0]
    if top not in names:
        return [alias]
    whole = ast.alias(_renamed(alias.name, names), alias.asname or top)
    return [whole] if alias.asname else [whole, ast.alias(names[top], top)]
