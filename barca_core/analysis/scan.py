"""Turns the bytes of one file into its facts and its compiled code."""

import ast
import marshal
import re
import warnings
from types import CodeType
from typing import Any

from barca_core.analysis import known_names as words
from barca_core.analysis.arguments import ArgumentScanner, annotation
from barca_core.analysis.disk import MAX_SOURCE_BYTES, source_text
from barca_core.analysis.facts import CHANGED, SET, STAR, Binding, FileFacts, Import, Unit, UnitFlag, Use
from barca_core.analysis.scripts import without_script
from barca_core.analysis.search_path import added_folders
from barca_core.analysis.statements import StatementEncoder, imported_names
from barca_core.analysis.syntax import (
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    Function,
    assignment,
    docstring,
    dotted,
    is_constant,
    is_container,
    is_main_test,
    last_name,
)
from barca_core.model.digests import digest_of

_ACTING = Use.WRITE | Use.POKE | Use.BASE
_TIMES = [word.encode() for word in ("datetime", *words.TIME_UNITS)]

# More than compiling takes.
_MEMORY_PER_BYTE = 1000


def scan(path: str, source: bytes, may_declare: bool) -> tuple[FileFacts, bytes]:
    """The code of a file that doesn't compile raises its error."""
    if path.encode(errors="ignore").decode() != path:
        return broken(ascii(path), 1, "the file's name is not valid UTF-8")
    if len(source) > MAX_SOURCE_BYTES:
        return broken(path, 1, f"the file is larger than the limit of {MAX_SOURCE_BYTES // 2**20} MiB")
    with warnings.catch_warnings(action="ignore"):
        try:
            whole = ast.parse(source)
            tree = without_script(whole)
            code = _compiled(path, tree, source)
            text = source_text(source).encode()
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            if isinstance(error, MemoryError):
                # Python's parser also says this of deep nesting. A real shortage must not be kept as the file's fault.
                bytes(len(source) * _MEMORY_PER_BYTE)
            message = "the code is nested more deeply than Python allows"
            if isinstance(error, SyntaxError | ValueError):
                message = f"syntax error: {getattr(error, 'msg', error)}"
            return broken(path, getattr(error, "lineno", None) or 1, message)
        facts = FileScanner(path, tree, text).facts(whole if may_declare else None)
        return facts._replace(is_script=tree is not whole), marshal.dumps(code)


def _compiled(path: str, tree: ast.Module, source: bytes) -> CodeType:
    try:
        return compile(tree, path, "exec", dont_inherit=True, optimize=0)
    except RecursionError:
        # Compiling a tree is faster, but allows less nesting.
        return compile(source, path, "exec", dont_inherit=True, optimize=0)


def broken(path: str, line: int, message: str) -> tuple[FileFacts, bytes]:
    code = compile(f"raise SyntaxError({f'{path}:{line}: {message}'!r})", path, "exec")
    return FileFacts(error=(line, message)), marshal.dumps(code)


class FileScanner:
    """Works out the facts of one file that compiles."""

    def __init__(self, path: str, tree: ast.Module, text: bytes) -> None:
        self.path = path
        self.text = text
        self.units: list[Unit] = []
        self.bindings: dict[str, list[Binding]] = {}
        self.imports: list[tuple[int, Import]] = []
        self.values: dict[str, ast.stmt] = {}
        self.encoders: dict[ast.stmt, tuple[int, StatementEncoder]] = {}
        self.statements = _running(tree.body)
        futures = [s for s, _ in self.statements if type(s) is ast.ImportFrom and s.module == "__future__"]
        self.salt = " ".join(sorted({alias.name for statement in futures for alias in statement.names}))
        self.tree = tree
        for position, (statement, runs) in enumerate(self.statements):
            if isinstance(statement, FUNCTIONS):
                self._function(statement, position)
            elif isinstance(statement, IMPORTS):
                for name, value, loaded in imported_names(statement):
                    self._bind(name, Binding(position, -1, runs and name != STAR, value))
                    if runs:
                        self.imports.append((position, loaded))
            elif position == 0 and docstring(tree.body) is not None:
                self._add(statement, position, ("__doc__",))
            elif type(statement) is not ast.Expr or type(statement.value) is not ast.Constant:
                self._add(statement, position)

    def facts(self, pipeline: ast.Module | None) -> FileFacts:
        """`pipeline` is the whole file, if it may declare nodes."""
        once = {name: statement for name, statement in self.values.items() if len(self.bindings[name]) == 1}
        values = {name: assignment(statement)[1] or statement.value for name, statement in once.items()}  # type: ignore[attr-defined]
        facts = FileFacts(
            units=tuple(self.units),
            bindings={name: tuple(bindings) for name, bindings in self.bindings.items()},
            imports=tuple(dict.fromkeys(self.imports)),
            exports=self._exports(values.get("__all__")),
            constants={name: value.value for name, value in values.items() if type(value) is ast.Constant},
            hints={name: hint for name, value in values.items() if (hint := annotation(value))},
            search=added_folders(self.path, self.tree, values) if b"sys" in self.text and b"path" in self.text else (),
            names_loggers=b"ogger" in self.text and _names_a_logger(self.text),
        )
        if pipeline is None and not any(word in self.text for word in _TIMES):
            return facts
        arguments = ArgumentScanner(self.text.split(b"\n"), once, self.bindings)
        facts = facts._replace(calls=arguments.calls())
        if pipeline is None:
            return facts
        statements = [statement for statement, _ in self.statements]
        decorated = tuple(arguments.decorated(pipeline, self.encoders))
        return facts._replace(decorated=decorated, groups=arguments.groups(statements))

    def _exports(self, value: Any) -> dict[str, None] | None:
        changed = any(reference[0] == "__all__" for unit in self.units for reference in unit.references)
        if changed or type(value) not in (ast.List, ast.Tuple):
            return None
        names = [getattr(item, "value", None) for item in value.elts]
        return dict.fromkeys(map(str, names)) if all(type(name) is str for name in names) else None

    def _bind(self, name: str, binding: Binding) -> None:
        if not (earlier := self.bindings.get(name)):
            self.bindings[name] = [binding]
            return
        # `import a.b` and `import a.c` bind `a` to the same module.
        is_module = binding.unit == -1 and binding.imported and not binding.imported[2]
        if not (is_module and binding[1:] == earlier[-1][1:]):
            earlier.append(binding)

    def _function(self, function: Function, position: int) -> None:
        decorators: list[int] = []
        keys: list[int] = []
        for each in function.decorator_list:
            if not self._is_barcas(each):
                decorators.append(self._add(each, position, (), f"@{last_name(each)} of {function.name}"))
        for each in _key_expressions(function.decorator_list):
            keys.append(self._add(each, position, (), f"the keys of {function.name}"))
        self._add(function, position, decorators=tuple(decorators), keys=tuple(keys))

    def _is_barcas(self, decorator: ast.expr) -> bool:
        name, *attributes = dotted(decorator.func if type(decorator) is ast.Call else decorator) or ("",)
        bindings = self.bindings.get(name, ())
        if len(bindings) != 1 or STAR in self.bindings or not (imported := bindings[0].imported):
            return False
        return imported[:2] == (0, "barca") and (imported[2] or "".join(attributes)) in words.DECORATORS

    def _add(
        self,
        node: ast.stmt | ast.expr,
        position: int,
        binds: tuple[str, ...] | None = None,
        label: str = "",
        decorators: tuple[int, ...] = (),
        keys: tuple[int, ...] = (),
    ) -> int:
        index = len(self.units)
        encoder = StatementEncoder(self.salt, node)
        encoder.encode(node, Use.CALL, encoder.module)
        references = encoder.finish()
        names = tuple(sorted(encoder.module.bound)) if binds is None else binds
        traits, line, doc, alias = encoder.traits, node.lineno, None, ()
        certain = ""
        if isinstance(node, DEFINITIONS):
            certain, line = node.name, node.decorator_list[0].lineno if node.decorator_list else line
            if isinstance(node, ast.ClassDef):
                traits |= UnitFlag.CLASS
            else:
                traits |= UnitFlag.FUNCTION
                doc = docstring(node.body)
                self.encoders[node] = index, encoder
        elif isinstance(node, ast.expr):
            traits |= UnitFlag.CALLS | UnitFlag.DECORATOR
        else:
            certain, value = assignment(node)
            if certain:
                self.values[certain] = node
                traits |= _value_traits(value)
                alias = dotted(value)  # type: ignore[assignment]
            elif type(node).__name__ == "TypeAlias":
                self.values[names[0]] = node
        for root, _, use in references:
            if use & (Use.NOW | Use.HINT) == Use.NOW:
                traits |= UnitFlag.EARLY | (UnitFlag.ACTS if use & _ACTING or root in (CHANGED, SET) else 0)
        if traits & UnitFlag.CALLS or decorators:
            traits |= UnitFlag.ACTS
        for name in names:
            for imported in encoder.module.imports.get(name, (None,)):
                self._bind(name, Binding(position, index, name == certain, imported, alias if name == certain else ()))
        for loaded, now in encoder.imports:
            self.imports.append((position if now else -1, loaded))
        label = label or certain or ", ".join(names[:3]) or self._summary(node)
        own, doc = digest_of(*encoder.encoding), "" if doc is None else digest_of("doc", doc)
        attributes = tuple(sorted({n for scope in encoder.classes for n in scope.bound})) if encoder.classes else ()
        lines = line, node.end_lineno or line
        self.units.append(
            Unit(label, position, *lines, own, references, traits, names, doc, decorators, keys, attributes)
        )
        return index

    def _summary(self, node: Any) -> str:
        """What to call a statement that binds no name."""
        inner = node.targets[0] if type(node) is ast.Assign else getattr(node, "target", getattr(node, "value", node))
        while isinstance(inner, ast.Call | ast.Subscript):
            inner = inner.func if isinstance(inner, ast.Call) else inner.value
        return ".".join(dotted(inner)) or f"{type(node).__name__.lower()} statement"


def _names_a_logger(text: bytes) -> bool:
    loggers = [rb"log\w*", *(rb"\b" + name for name in re.findall(rb"\b(\w+) *= *[\w.]*ogger\(", text))]
    return bool(re.search(rb"(?i)(?:%b)\.name\b" % b"|".join(loggers), text))


def _key_expressions(decorators: list[ast.expr]) -> list[ast.expr]:
    return [
        call.args[0]
        for decorator in decorators
        for keyword in getattr(decorator, "keywords", ())
        if keyword.arg == "partitions" and type(keyword.value) is ast.Dict
        for call in keyword.value.values
        if type(call) is ast.Call and call.args and last_name(call) != "partitions_from"
    ]


def _value_traits(value: ast.expr) -> int:
    if is_constant(value):
        return UnitFlag.CONSTANT
    called = last_name(value) if type(value) is ast.Call else ""
    traits = UnitFlag.FRAGILE if type(value) is ast.GeneratorExp or called in words.FRAGILE_MAKERS else 0
    filled = any(getattr(value, field, None) for field in ("elts", "keys", "generators", "args", "keywords"))
    return traits | (UnitFlag.EMPTY if is_container(value) and (not filled or called == "defaultdict") else 0)


def _running(body: list[ast.stmt]) -> list[tuple[ast.stmt, bool]]:
    """The statements that an import runs, and, marked False, the imports that are there for type checkers."""
    found = []
    pending = body[::-1]
    while pending:
        statement = pending.pop()
        if type(statement) is ast.If and is_main_test(statement.test):
            pending += statement.orelse[::-1]
        elif type(statement) is ast.If and _is_for_types(statement):
            found += [(each, False) for each in statement.body]
            pending += statement.orelse[::-1]
        else:
            found.append((statement, True))
    return found


def _is_for_types(statement: ast.If) -> bool:
    imports_only = all(isinstance(each, IMPORTS) for each in statement.body)
    return imports_only and dotted(statement.test)[-1:] == ("TYPE_CHECKING",)
