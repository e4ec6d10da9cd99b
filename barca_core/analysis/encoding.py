"""Encodes expressions by meaning, and notes every name that they use. `statements.py` adds the statements.

The walk keeps its own stack, because Python compiles expressions that are deeper than it lets a function recurse.
"""

import ast
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

from barca_core.analysis import known_names as words
from barca_core.analysis.facts import CALLED, CHANGED, SAVED, SET, THIS_MODULE, Import, UnitFlag, Use
from barca_core.analysis.lookups import LOOKUP_FUNCTIONS, lookup, names_in_annotation, names_in_query
from barca_core.analysis.scopes import Mention, Scope
from barca_core.analysis.syntax import last_name, split, text_of

READ, CALL, ESCAPE, WRITE, POKE, DISCARD = Use.READ, Use.CALL, Use.ESCAPE, Use.WRITE, Use.POKE, Use.DISCARD
_CHANGE = WRITE | POKE
# A child that is used as its parent is.
_SAME = -1
_USES: dict[Any, dict[str, int]] = {
    ast.Assert: {"test": READ},
    ast.Await: {"value": _SAME},
    ast.BinOp: {"left": _SAME, "right": _SAME},
    ast.BoolOp: {"values": _SAME},
    ast.Compare: {"left": READ, "comparators": READ},
    ast.FormattedValue: {"value": READ},
    ast.If: {"test": READ},
    ast.IfExp: {"test": READ, "body": _SAME, "orelse": _SAME},
    ast.UnaryOp: {"operand": READ},
    ast.While: {"test": READ},
    ast.keyword: {"value": _SAME},
}


@cache
def _layout(kind: type) -> tuple[str, tuple[tuple[str, int], ...]]:
    """How a kind of node starts in the encoding, and its fields with their uses. A plain value has neither."""
    if not issubclass(kind, ast.AST):
        return "", ()
    uses = _USES.get(kind, {})
    return f":{kind.__name__}", tuple((name, uses.get(name, ESCAPE)) for name in kind._fields if name != "type_comment")


class ExpressionEncoder:
    """Writes an expression out as the strings that are hashed, and notes how it uses each name."""

    handlers: ClassVar[dict[Any, Callable[[Any, Any, int, Scope], None]]]

    def __init__(self, salt: str) -> None:
        self.encoding = [salt]
        self.mentions: list[Mention] = []
        self.imports: list[tuple[Import, bool]] = []
        self.strings: list[str] = []
        self.traits = 0
        # Where it calls eval or exec.
        self.evaluates: list[Scope] = []
        self.pending: list[tuple[Any, int, Scope]] = []
        # By id: the attributes taken from an expression with their use, and the uses that replace the usual ones.
        self._tails: dict[int, tuple[tuple[str, ...], int]] = {}
        self._overrides: dict[int, int] = {}

    def encode(self, node: ast.AST, use: int, scope: Scope) -> None:
        pending, encoding, handlers = self.pending, self.encoding, self.handlers
        pending.append((node, use, scope))
        while pending:
            item, use, scope = pending.pop()
            kind = type(item)
            if kind is ast.Name and type(item.ctx) is ast.Load:
                if self._overrides:
                    use = self._overrides.get(id(item), use)
                self.mentions.append((item.id, (), use, scope, len(encoding)))
                encoding.append(item.id)
            elif handler := handlers.get(kind):
                handler(self, item, use, scope)
            else:
                self.fields(item, use, scope)

    def fields(self, node: Any, use: int, scope: Scope) -> None:
        encoding, pending = self.encoding, self.pending
        label, fields = _layout(type(node))  # type: ignore[arg-type]
        encoding.append(label or f"={node!r}")
        for name, child_use in fields:
            child = getattr(node, name)
            if child_use == _SAME:
                child_use = use
            if type(child) is list:
                encoding.append(str(len(child)))
                for each in child:
                    pending.append((each, child_use, scope))
            else:
                pending.append((child, child_use, scope))

    def mention(self, root: str | Import, use: int, scope: Scope, attributes: tuple[str, ...] = ()) -> None:
        self.mentions.append((root, attributes, use, scope, 0))

    def note_import(self, imported: Import, scope: Scope) -> None:
        self.imports.append((imported, bool(scope.when & (Use.NOW | Use.SOON))))
        self.mention(imported, Use.IMPORT, scope)

    def stored_name(self, node: ast.Name, use: int, scope: Scope) -> None:
        self.encoding.append(f"{'-' if type(node.ctx) is ast.Del else '>'}{node.id}")
        scope.bind(node.id)

    def constant(self, node: ast.Constant, use: int, scope: Scope) -> None:
        value = node.value
        # repr refuses very long ints, and depends on the Unicode tables.
        self.encoding.append(f"={value:#x}" if type(value) is int else f"={value!a}")
        if type(value) is str:
            self.strings.append(value)
            if value.startswith("__"):
                self.traits |= words.QUESTIONS.get(value, 0)
            if scope.when & Use.HINT:
                self._hinted(value, scope)
            elif " " in value or "@" in value:
                for name in names_in_query(value):
                    self.mention(name, Use.WEAK, scope)

    def _hinted(self, text: str, scope: Scope) -> None:
        for name, *attributes in names_in_annotation(text):
            self.mention(name, READ, Scope("inline", scope, Use.HINT), tuple(attributes))

    def joined_string(self, node: ast.JoinedStr, use: int, scope: Scope) -> None:
        # Where Python's parser splits the text, or leaves empty pieces, depends on the layout.
        pieces: list[ast.expr] = []
        for piece in node.values:
            text = text_of(piece)
            if text and pieces and (before := text_of(pieces[-1])):
                pieces[-1] = ast.Constant(before + text)
            elif text != "":
                pieces.append(piece)
        self.fields(ast.JoinedStr(pieces), use, scope)

    def attribute(self, node: ast.Attribute, use: int, scope: Scope) -> None:
        base, attributes = split(node)
        use = self._overrides.get(id(node), use)
        if type(node.ctx) is not ast.Load:
            use = WRITE | Use.REBIND
            self.encoding.append(f":{type(node.ctx).__name__}")
        for name in attributes:
            self.traits |= words.QUESTIONS.get(name, 0)
        if type(base) is ast.Name:
            self.mentions.append((base.id, attributes, use, scope, len(self.encoding)))
            self.encoding.append(".".join((base.id, *attributes)))
            return
        self.encoding.append(f".{'.'.join(attributes)}")
        self._tails[id(base)] = attributes, use
        if use & CALL:
            method = attributes[-1]
            changes = WRITE if method in words.MUTATORS else POKE | (use & DISCARD)
            use = ESCAPE if method in words.READING_METHODS else changes
        self.pending.append((base, use, scope))

    def subscript(self, node: ast.Subscript, use: int, scope: Scope) -> None:
        self.encoding.append(f":[{type(node.ctx).__name__}")
        if type(node.ctx) is not ast.Load:
            use = WRITE
        elif use & _CHANGE:
            self.mention(CHANGED, 0, scope)
        elif use & CALL:
            self.mention(CALLED, 0, scope)
        if type(node.value) is not ast.Name:
            self._look_up(node, use, scope)
        if not scope.when & Use.HINT and last_name(node.value) in words.GENERICS:
            for text in filter(None, map(text_of, getattr(node.slice, "elts", [node.slice]))):
                self._hinted(text, scope)
        self.pending += ((node.value, ESCAPE if use & CALL else use, scope), (node.slice, READ, scope))

    def call(self, node: ast.Call, use: int, scope: Scope) -> None:
        name, arguments = last_name(node), node.args
        self.encoding.append(f":({len(arguments)},{len(node.keywords)}")
        if scope.when & (Use.NOW | Use.HINT) == Use.NOW:
            self.traits |= UnitFlag.CALLS
        if use & _CHANGE or (node.keywords and any(keyword.arg == "out" for keyword in node.keywords)):
            self.mention(CHANGED, 0, scope)
        if name in words.READS_NAMES and arguments and (text := text_of(arguments[0])):
            self._hinted(text, scope)
        self.traits |= words.QUESTIONS.get(name, 0)
        if name in words.SAVING_METHODS or (name == "open" and _opens_for_writing(node)):
            self.mention(SAVED, 0, scope)
        if name in ("eval", "exec") and type(node.func) is ast.Name:
            self.evaluates.append(scope)
        if use & WRITE and name == "type":
            self.traits |= UnitFlag.FRAGILE
        if name in words.CLASS_MAKERS and len(arguments) + len(node.keywords) > 1:
            self.traits |= UnitFlag.PICKLED
        if name in ("print", "dump"):
            streams = [each.value for each in node.keywords if each.arg in ("file", "fp")]
            for stream in (*streams, *(arguments[1:2] if name == "dump" else ())):
                self._overrides[id(stream)] = POKE
        argument_use = READ if name in words.READING_BUILTINS and type(node.func) is ast.Name else ESCAPE
        if name in ("setattr", "delattr"):
            self.mention(SET, 0, scope)
            self._look_up(node, WRITE | Use.REBIND, scope)
        elif name in LOOKUP_FUNCTIONS or name == "get":
            self._look_up(node, use, scope)
        elif name in ("vars", "locals", "dir") and not arguments and scope.statement_scope().kind == "module":
            self.mention(THIS_MODULE, use, scope)
        elif name in ("getLogger", "get_logger") and arguments and "name" not in self._tails.get(id(node), ((),))[0]:
            self._overrides[id(arguments[0])] = Use.KNOWN
        self.pending.append((node.func, CALL | (DISCARD if use & (DISCARD | WRITE) else 0), scope))
        self.pending += [(argument, argument_use, scope) for argument in (*arguments, *node.keywords)]

    def _look_up(self, node: ast.Call | ast.Subscript, use: int, scope: Scope) -> None:
        if found := lookup(node):
            tail, use = self._tails.get(id(node), ((), use))
            self.mention(found.root, use, scope, found.attributes + tail)
            self._overrides[id(found.understood)] = Use.KNOWN
            if found.imports:
                self.note_import(found.imports, scope)

    def comprehension(self, node: Any, use: int, scope: Scope) -> None:
        inner = Scope("inline", scope, later(scope) if type(node) is ast.GeneratorExp else scope.when)
        self.encoding.append(f":{type(node).__name__}{len(node.generators)}")
        if inner.when != scope.when:
            self.mention(CALLED, 0, scope)
        results = (node.key, node.value) if type(node) is ast.DictComp else (node.elt,)
        self.pending += [(result, ESCAPE, inner) for result in results]
        for number, loop in enumerate(node.generators):
            self.encoding.append(f"{loop.is_async},{len(loop.ifs)}")
            self.pending += ((loop.target, ESCAPE, inner), (loop.iter, ESCAPE, inner if number else scope))
            self.pending += [(test, READ, inner) for test in loop.ifs]

    def walrus(self, node: ast.NamedExpr, use: int, scope: Scope) -> None:
        self.encoding.append(f"::={node.target.id}")
        scope.statement_scope().bind(node.target.id)
        self.pending.append((node.value, use | ESCAPE, scope))


def _opens_for_writing(call: ast.Call) -> bool:
    return any(
        text_of(getattr(each, "value", None) if type(each) is ast.keyword else each) in ("w", "wb", "wt")
        for each in (*call.args, *call.keywords)
    )


def later(scope: Scope) -> int:
    """When the body of a lambda or of a generator expression runs."""
    return Use.SOON if scope.when & (Use.NOW | Use.SOON) else scope.when & Use.WRAPPED
