"""Turns the decorators of a node into its spec, in a Python file or in the comments of any other."""

import ast
import os
from collections.abc import Iterable
from typing import Any

from barca_core.analysis.arguments import ArgumentScanner
from barca_core.analysis.facts import Argument, ArgumentForm, as_argument
from barca_core.analysis.known_names import MARKERS, TIME_UNITS
from barca_core.analysis.options import KEYWORDS, UNKNOWN, call_arguments, not_imported, read_options, read_sink
from barca_core.analysis.sources import Sources
from barca_core.analysis.times import read_selector, read_time_dimension
from barca_core.model.errors import did_you_mean
from barca_core.model.kinds import TRAITS
from barca_core.model.nodes import Dimension
from barca_core.model.problems import Invalid
from barca_core.model.specs import NodeRef, NodeSpec
from barca_core.model.tags import TAG_RULE, is_tag_name

_AS_DICT = 'Write it as {}={{"parameter": ...}} in the decorator: barca reads it from the source.'
# Decorators, each after the one of barca's names that it is or calls.
Marked = list[tuple[str, Argument]]


class DecoratorReader:
    """Gives meaning to the arguments of one file's decorators.

    Here a name is one of barca's markers or a node's. A subclass for Python files follows imports and constants.
    """

    # Whether a worker can import the file, and so evaluate what the source does not settle.
    is_importable = False

    def __init__(self, path: str, sources: Sources) -> None:
        self.path = path
        self.sources = sources

    def marker(self, argument: Argument) -> str:
        """Which of barca's names an argument is, or calls."""
        name = ".".join(argument.dotted).removeprefix("barca.")
        return name if name in MARKERS else ""

    def marked(self, decorators: Iterable[Argument]) -> Marked:
        return [(self.marker(each), each) for each in decorators]

    def pure(self, argument: Argument) -> str:
        """Source that leaves the value in `__keys__`, if it needs only literals and pure builtins."""
        return argument.pure[0] if argument.pure else ""

    def constant(self, argument: Argument) -> Any:
        """The value, if the source settles it, or else UNKNOWN."""
        if argument.form == ArgumentForm.LITERAL:
            return argument.content
        if code := self.pure(argument):
            from barca_core.analysis.evaluation import OverBudget, evaluate

            try:
                return evaluate(code)
            except OverBudget as error:
                raise Invalid(argument.line, f"this argument {error}.", "Make it smaller.") from None
            except MemoryError:
                raise
            except Exception as error:
                message = f"this argument raises {type(error).__name__}: {error}"
                raise Invalid(argument.line, message, "Correct it.") from None
        if argument.form == ArgumentForm.LIST:
            items = [self.constant(item) for item in argument.items]
            return UNKNOWN if UNKNOWN in items else items
        return UNKNOWN

    def follow(self, argument: Argument) -> "tuple[DecoratorReader, Argument]":
        """For the name of a constant that holds a call's result, that call and the reader of its file."""
        return self, argument

    def library_name(self, argument: Argument) -> str:
        """The full name of what an argument calls, if that is no part of the project."""
        return ""

    def named_node(self, argument: Argument) -> NodeRef:
        """The node that a dotted name stands for."""
        return NodeRef(".".join(argument.dotted), argument.line)

    def node(self, argument: Argument) -> NodeRef:
        """The node that a name or an `asset_ref` stands for."""
        if argument.form == ArgumentForm.NAME:
            return self.named_node(argument)
        if self.marker(argument) == "asset_ref":
            return self._by_id(self.constant(call_arguments(argument, "asset_ref", ("id",))["id"]), argument.line)
        remedy = 'Name a function, or write collect(function) or asset_ref("file.py:function").'
        raise Invalid(argument.line, f"{argument} does not name a node.", not_imported(argument) or remedy)

    def declare(self, spec: NodeSpec, decorators: Marked) -> NodeSpec:
        """The spec with what its decorators say, or with the mistake in them."""
        options: dict[str, Any] = {}
        try:
            own = [each for marker, each in decorators if marker in KEYWORDS]
            if len(own) > 1:
                message = f"'{spec.name}' is declared as a node twice."
                raise Invalid(own[1].line, message, "Keep one of @asset, @sensor, @task and @check.")
            traits = TRAITS[spec.kind]
            given = call_arguments(own[0], f"@{spec.kind}", ("asset",) * traits.judges, KEYWORDS[spec.kind])
            if traits.judges:
                spec = spec._replace(checked=self.node(given.pop("asset")))
            inputs, partitions = given.pop("inputs", None), given.pop("partitions", None)
            options.update(read_options(self, spec.kind, given))
            for marker, each in decorators:
                if marker == "sink":
                    if traits.judges or not traits.cached:
                        message = f"{spec} has a @sink, which only an asset can have."
                        raise Invalid(each.line, message, "Remove it, or make this an asset.")
                    options["sinks"] = (*options.get("sinks", ()), read_sink(self, each))
            references, previous = {}, []
            for name, each in _entries("inputs", inputs).items():
                if traits.observes:
                    message = f"{spec} has inputs=, and a sensor has no inputs."
                    raise Invalid(each.line, message, "Remove them, or make this an asset.")
                if reference := self.named_node(each) if each.form == ArgumentForm.NAME else self._input(each):
                    references[name] = reference
                else:
                    previous.append(name)
            dimensions = {name: self._dimension(each) for name, each in _entries("partitions", partitions).items()}
            return spec._replace(options=options, inputs=references, previous=tuple(previous), partitions=dimensions)
        except Invalid as invalid:
            return spec._replace(options=options, problem=invalid.problem(self.path))

    def _input(self, argument: Argument) -> NodeRef | None:
        """None for `previous()`."""
        marker = self.marker(argument) if argument.form == ArgumentForm.CALL else ""
        if marker == "previous":
            call_arguments(argument, marker, ())
            return None
        if marker == "tagged":
            given = call_arguments(argument, marker, ("asset", "tag"))
            if not is_tag_name(tag := self.constant(given["tag"])):
                raise Invalid(
                    argument.line, "tagged(...) needs the name of a tag, as a literal or a constant.", TAG_RULE
                )
            return self.node(given["asset"])._replace(tag=tag)
        if marker not in ("collect", "window", "pick"):
            return self.node(argument)
        named, selector = read_selector(self, marker, argument)
        return self.node(named)._replace(collected=marker == "collect", windowed=marker == "window", selector=selector)

    def _dimension(self, argument: Argument) -> NodeRef | str | Dimension:
        home, call = self.follow(argument)
        if call.form == ArgumentForm.CALL and (unit := home.marker(call)) in TIME_UNITS:
            try:
                return read_time_dimension(home, unit, call)
            except Invalid as invalid:
                if home is self:
                    raise
                _, line, message, remedy = invalid.problem(home.path)
                raise Invalid(argument.line, f"{argument}, at {home.path}:{line}: {message}", remedy) from None
        marker = self.marker(argument) if argument.form == ArgumentForm.CALL else ""
        if marker == "partitions_from":
            return self.node(call_arguments(argument, marker, ("node",))["node"])
        if marker != "partitions":
            remedy = not_imported(argument) or "Write partitions([...]), partitions_from(node) or daily(start) here."
            raise Invalid(argument.line, f"{argument} can't give the keys of a dimension.", remedy)
        keys = call_arguments(argument, marker, ("keys",))["keys"]
        if keys.form == ArgumentForm.LITERAL:
            raise Invalid(keys.line, "partitions(...) needs a list of keys, not one value.", "Put the keys in a list.")
        if not (self.is_importable or keys.pure):
            raise Invalid(keys.line, "these keys are not literals.", "List them, or use partitions_from(node).")
        return self.pure(keys)

    def _by_id(self, text: Any, line: int) -> NodeRef:
        remedy = 'Write asset_ref("folder/file.py:function"), with the path from the root or from this file.'
        if type(text) is not str or not text:
            raise Invalid(line, "asset_ref needs a string literal.", remedy)
        path, name = text.rsplit(":", 1) if ":" in text else (text, "")
        if not path.endswith(self.sources.suffixes):
            return NodeRef(text, line)
        disk = self.sources.disk
        for folder in (disk.root, os.path.dirname(disk.absolute(self.path))):
            file = os.path.normpath(os.path.join(folder, path))
            if not os.path.isabs(disk.relative(file)) and disk.has(*os.path.split(file)):
                return NodeRef(name, line, disk.relative(file))
        if not name and "/" not in path:
            return NodeRef(text, line)
        raise Invalid(line, f"asset_ref names '{path}', which is not a file of this project.", remedy)


def read_decorators(text: str, sources: Sources, path: str, name: str, line: int = 1) -> NodeSpec:
    """The spec that some decorators declare, such as `@asset(retries=2)` and a `@sink`, written as in Python.

    `line` is where the text starts in the file. A mistake comes back as the spec's `problem`.
    """
    source = "\n" * (line - 1) + text.rstrip()
    spec = NodeSpec(path, name, "asset", line, source.count("\n") + 1)
    reader, scanner = DecoratorReader(path, sources), ArgumentScanner(source.encode().split(b"\n"), {}, {})
    try:
        function, *others = ast.parse(f"{source}\ndef _(): pass").body
        written = function.decorator_list if isinstance(function, ast.FunctionDef) and not others else []
        decorators = reader.marked(as_argument(scanner.argument(each)) for each in written)
        for marker, each in decorators:
            if marker not in (*KEYWORDS, "sink"):
                remedy = did_you_mean(".".join(each.dotted), [*KEYWORDS, "sink"], "Remove it.")
                raise Invalid(each.line, f"@{each} is not one of barca's decorators.", remedy)
        if not (kinds := [kind for marker, _ in decorators for kind in KEYWORDS if kind == marker]):
            raise Invalid(line, "this declares no node.", "Write only decorators here, starting with @asset.")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        where = min(getattr(error, "lineno", None) or line, spec.end_line)
        mistake = Invalid(where, f"syntax error: {getattr(error, 'msg', error)}", "Write the decorator as in Python.")
        return spec._replace(problem=mistake.problem(path))
    except Invalid as invalid:
        return spec._replace(problem=invalid.problem(path))
    return reader.declare(spec._replace(kind=kinds[0]), decorators)


def _entries(keyword: str, argument: Argument | None) -> dict[str, Argument]:
    if argument is None or (argument.form == ArgumentForm.LITERAL and argument.content is None):
        return {}
    if argument.form != ArgumentForm.DICT:
        raise Invalid(argument.line, f"{keyword}= is not a literal dict.", _AS_DICT.format(keyword))
    entries: dict[str, Argument] = {}
    for (form, key, line, _), item in argument.content:
        if form != ArgumentForm.LITERAL or type(key) is not str:
            raise Invalid(line, f"a key of {keyword}= is not a string literal.", _AS_DICT.format(keyword))
        if key in entries:
            raise Invalid(line, f"{keyword}= has the key '{key}' twice.", "Remove one.")
        entries[key] = as_argument(item)
    return entries
