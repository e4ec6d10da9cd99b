"""Encodes statements by meaning, and notes what they bind and in which scope."""

import ast
from operator import attrgetter
from typing import Any

from barca_core.analysis.encoding import CALL, DISCARD, ESCAPE, READ, WRITE, ExpressionEncoder, later
from barca_core.analysis.facts import ANY_MODULE, CHANGED, Import, Reference, UnitFlag, Use
from barca_core.analysis.known_names import PLAIN_DECORATORS
from barca_core.analysis.scopes import Scope, settle
from barca_core.analysis.syntax import FUNCTIONS, Function, assignment, docstring, is_container, last_name

_FRESH = (ast.Constant, ast.JoinedStr)
_BLOCKS = (ast.For, ast.With)
_NAME, _HINT = attrgetter("arg"), attrgetter("annotation")


class StatementEncoder(ExpressionEncoder):
    """Encodes one top-level statement. That of a function leaves out its decorators and its docstring."""

    def __init__(self, salt: str, top: ast.AST) -> None:
        super().__init__(salt)
        self.top = top
        self.module = Scope("module", None, Use.NOW)
        # The scope of the function, if the statement is one.
        self.body = self.module
        self.classes: list[Scope] = []
        self._with_globals: list[Scope] = []
        self._docstrings: list[tuple[str, Scope, str]] = []
        self._shares_container = False

    def finish(self) -> tuple[Reference, ...]:
        for scope in self._with_globals:
            for name in scope.declared_global:
                if name in scope.bound:
                    self.mention(name, WRITE | Use.REBIND, scope)
                    self.traits |= UnitFlag.REMEMBERS
                for imported in scope.imports.get(name, ()):
                    self.mention(imported, ESCAPE, scope)
        if self.evaluates and any("import" in text for text in self.strings):
            for scope in self.evaluates:
                self.mention(ANY_MODULE, ESCAPE, scope)
                self.note_import(ANY_MODULE, scope)
        if isinstance(self.top, _BLOCKS) and (own := _own_variables(self.top)):
            self._keep_local(own)
        references, traits = settle(self.mentions, self.encoding)
        self.traits |= traits
        for name, scope, text in self._docstrings:
            if scope.used.get(name, 0) & ~(CALL | DISCARD):
                self.encoding.append(f"{name}={text!a}")
        if self._shares_container and any(reference[0] == CHANGED for reference in references):
            self.traits |= UnitFlag.FRAGILE | UnitFlag.REMEMBERS
        return references

    def _keep_local(self, names: set[str]) -> None:
        block = Scope("inline", self.module, Use.NOW)
        for name in names:
            block.bind(name)
        for number, (root, attributes, use, scope, index) in enumerate(self.mentions):
            if root in names and scope.when & Use.NOW:
                self.mentions[number] = root, attributes, use, block, index

    def function(self, node: Function, use: int, scope: Scope) -> None:
        when = scope.when & Use.WRAPPED
        if scope.kind == "function" and _is_wrapper(node):
            when = Use.WRAPPED
        inner = Scope("function", scope, when, node.name)
        scope.bound.add(node.name)
        body, decorators = node.body, node.decorator_list
        text = docstring(body)
        if node is self.top:
            self.body, decorators = inner, []
            body = body[text is not None :]
        elif text is not None and scope.kind == "function" and not decorators:
            self._docstrings.append((node.name, scope, text))
            body = body[1:]
        if node.name in ("__init_subclass__", "__set_name__"):
            self.traits |= UnitFlag.HOOK
        self.encoding.append(f":{type(node).__name__} {node.name},{len(body)}")
        self.pending += [(statement, ESCAPE, inner) for statement in body]
        self._header(node, decorators, scope)
        self._parameters(node.args, node.returns, scope, inner)

    def lambda_(self, node: ast.Lambda, use: int, scope: Scope) -> None:
        inner = Scope("function", scope, later(scope))
        self.encoding.append(":Lambda")
        self.pending.append((node.body, ESCAPE, inner))
        self._parameters(node.args, None, scope, inner)

    def _header(self, node: Function | ast.ClassDef, decorators: list[ast.expr], scope: Scope) -> None:
        generics = getattr(node, "type_params", ())
        self.encoding.append(f"{len(decorators)},{len(generics)}")
        for decorator in decorators:
            self.pending.append((decorator, CALL, scope))
            if scope.when & Use.NOW:
                self.traits |= UnitFlag.CALLS
                if isinstance(node, FUNCTIONS) and last_name(decorator) not in PLAIN_DECORATORS:
                    self.traits |= (
                        UnitFlag.STATEFUL if last_name(decorator) == "cached_property" else UnitFlag.REMEMBERS
                    )
        for generic in generics:
            self.pending.append((generic, READ, Scope("inline", scope, Use.HINT)))

    def _parameters(self, node: ast.arguments, returns: ast.expr | None, scope: Scope, inner: Scope) -> None:
        by_position, usual, rest, keywords = node.posonlyargs, node.args, node.vararg, node.kwarg
        parameters = by_position + usual + node.kwonlyargs
        if rest or keywords:
            parameters += filter(None, (rest, keywords))
        names = inner.parameters = tuple(map(_NAME, parameters))
        inner.bound.update(names)
        inner.shared.update(names)
        hints = [*map(_HINT, parameters), returns]
        shape = len(by_position), len(usual), len(node.defaults), bool(rest), bool(keywords)
        self.encoding.append(f"{shape}{names}{[hint is None for hint in hints]}")
        if any(hints):
            within = self._hint_scope(scope)
            self.pending += [(hint, READ, within) for hint in hints if hint]
        for default in node.defaults + node.kw_defaults:
            self.pending.append((default, ESCAPE, scope))
            if is_container(default):
                self._shares_container = True

    def _hint_scope(self, scope: Scope) -> Scope:
        postponed = "annotations" in self.encoding[0]
        return Scope("inline", scope, Use.HINT | (0 if postponed else scope.when))

    def class_(self, node: ast.ClassDef, use: int, scope: Scope) -> None:
        scope.bound.add(node.name)
        inner = Scope("class", scope, scope.when, node.name)
        self.classes.append(inner)
        self.encoding.append(f":Class {node.name},{len(node.bases)},{len(node.keywords)},{len(node.body)}")
        if scope.when & Use.NOW:
            self.traits |= UnitFlag.PICKLED
        if any(keyword.arg == "metaclass" and last_name(keyword.value) != "ABCMeta" for keyword in node.keywords):
            self.traits |= UnitFlag.HOOK | UnitFlag.CALLS
        if any(is_container(assignment(statement)[1]) for statement in node.body):
            self._shares_container = True
        self.pending += [(base, Use.BASE, scope) for base in node.bases]
        self.pending += [(keyword, ESCAPE, scope) for keyword in node.keywords]
        self.pending += [(statement, ESCAPE, inner) for statement in node.body]
        self._header(node, node.decorator_list, scope)

    def assign(self, node: ast.Assign, use: int, scope: Scope) -> None:
        self.encoding.append(f":Assign{len(node.targets)}")
        self.pending.append((node.value, ESCAPE, scope))
        for target in node.targets:
            self._target(target, node.value, scope)

    def annotated(self, node: ast.AnnAssign, use: int, scope: Scope) -> None:
        self.encoding.append(f":AnnAssign{node.simple}")
        self.pending += ((node.value, ESCAPE, scope), (node.annotation, READ, self._hint_scope(scope)))
        self._target(node.target, node.value, scope)

    def _target(self, target: ast.expr, value: ast.expr | None, scope: Scope) -> None:
        if type(target) is ast.Name and (type(value) in _FRESH or is_container(value)):
            self.encoding.append(f">{target.id}")
            scope.bound.add(target.id)
        else:
            self.encoding.append(">")
            self.pending.append((target, ESCAPE, scope))

    def augmented(self, node: ast.AugAssign, use: int, scope: Scope) -> None:
        self.encoding.append(f":Aug{type(node.op).__name__}")
        self.pending.append((node.value, ESCAPE, scope))
        if type(node.target) is ast.Name:
            self.encoding.append(f">{node.target.id}")
            scope.bound.add(node.target.id)
            self.mention(node.target.id, READ if type(node.value) in _FRESH else Use.POKE, scope)
        else:
            self.encoding.append(">")
            self.pending.append((node.target, ESCAPE, scope))
            self.mention(CHANGED, 0, scope)

    def bare(self, node: ast.Expr, use: int, scope: Scope) -> None:
        self.encoding.append(":Expr")
        # An operator whose result is dropped, as in `a >> b`, is there for what it does.
        self.pending.append((node.value, Use.POKE if type(node.value) is ast.BinOp else READ | DISCARD, scope))

    def return_(self, node: ast.Return, use: int, scope: Scope) -> None:
        self.encoding.append(":Return")
        self.pending.append((node.value, ESCAPE, scope))

    def import_(self, node: ast.Import | ast.ImportFrom, use: int, scope: Scope) -> None:
        self.encoding.append(f":Import{len(node.names)}")
        for name, value, loaded in sorted(imported_names(node)):
            self.encoding.append(f">{name}")
            scope.bound.add(name)
            scope.imports.setdefault(name, []).append(value)
            self.note_import(loaded, scope)
            if scope.kind == "class":
                self.mention(value, ESCAPE, scope)

    def global_(self, node: ast.Global, use: int, scope: Scope) -> None:
        self.fields(node, use, scope)
        if scope.parent:
            scope.declared_global += tuple(node.names)
            self._with_globals.append(scope)

    def nonlocal_(self, node: ast.Nonlocal, use: int, scope: Scope) -> None:
        self.fields(node, use, scope)
        self.traits |= UnitFlag.STATEFUL
        self.mention(CHANGED, 0, scope)
        for name in node.names:
            self.mention(name, ESCAPE, scope.parent or scope)

    def capture(self, node: Any, use: int, scope: Scope) -> None:
        if name := node.rest if type(node) is ast.MatchMapping else node.name:
            scope.bind(name)
        self.fields(node, use, scope)

    def type_alias(self, node: Any, use: int, scope: Scope) -> None:
        scope.bind(node.name.id)
        self.fields(node, use, Scope("inline", scope, Use.HINT))


def imported_names(node: ast.Import | ast.ImportFrom) -> list[tuple[str, Import, Import]]:
    """Each name that an import binds, with what the name holds and what is loaded for it."""
    if isinstance(node, ast.ImportFrom):
        taken = [(alias.asname or alias.name, (node.level, node.module or "", alias.name)) for alias in node.names]
        return [(name, imported, imported) for name, imported in taken]
    tops = [(alias, alias.name if alias.asname else alias.name.partition(".")[0]) for alias in node.names]
    return [(alias.asname or top, (0, top, ""), (0, alias.name, "")) for alias, top in tops]


def _own_variables(statement: ast.For | ast.With) -> set[str]:
    """The names that a `for` or a `with` binds before it uses them, so that other statements' values don't matter."""
    pairs: list[tuple[ast.expr, ast.expr | None]]
    if isinstance(statement, ast.For):
        pairs = [] if statement.orelse else [(statement.iter, statement.target)]
    else:
        pairs = [(item.context_expr, item.optional_vars) for item in statement.items]
    names = [node for pair in pairs for part in pair if part for node in ast.walk(part) if type(node) is ast.Name]
    loaded = {name.id for name in names if type(name.ctx) is ast.Load}
    return {name.id for name in names} - loaded


def _is_wrapper(node: Function) -> bool:
    """Whether a nested function looks like the one that a decorator returns in place of its argument."""
    forwards = node.args.vararg and node.args.kwarg and not node.args.args
    return bool(forwards) or any(last_name(decorator) == "wraps" for decorator in node.decorator_list)


StatementEncoder.handlers = {
    ast.AnnAssign: StatementEncoder.annotated,
    ast.Assign: StatementEncoder.assign,
    ast.Attribute: StatementEncoder.attribute,
    ast.AugAssign: StatementEncoder.augmented,
    ast.Call: StatementEncoder.call,
    ast.ClassDef: StatementEncoder.class_,
    ast.Constant: StatementEncoder.constant,
    ast.Expr: StatementEncoder.bare,
    ast.Global: StatementEncoder.global_,
    ast.JoinedStr: StatementEncoder.joined_string,
    ast.Lambda: StatementEncoder.lambda_,
    ast.Name: StatementEncoder.stored_name,
    ast.NamedExpr: StatementEncoder.walrus,
    ast.Nonlocal: StatementEncoder.nonlocal_,
    ast.Return: StatementEncoder.return_,
    ast.Subscript: StatementEncoder.subscript,
    getattr(ast, "TypeAlias", "not before Python 3.12"): StatementEncoder.type_alias,
    **dict.fromkeys(FUNCTIONS, StatementEncoder.function),
    **dict.fromkeys((ast.Import, ast.ImportFrom), StatementEncoder.import_),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), StatementEncoder.comprehension),
    **dict.fromkeys((ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping), StatementEncoder.capture),
}
