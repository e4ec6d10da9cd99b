"""What a parser finds: nodes as their own files declare them, before they are joined to one another."""

from collections.abc import Mapping, Sequence
from typing import Any

from barca_core.model.kinds import Kind
from barca_core.model.nodes import NO_SELECTOR, Dimension, KeySelector, Module, Reader, Span
from barca_core.model.problems import Problem
from barca_core.model.tuples import NamedTuple

# By digest, pieces of code as plain tuples, since a large project has very many: `Part.kind`, `Part.name`, the text
# that was hashed, the file and the first and last line of the source, and the digests of the children.
Parts = dict[str, tuple[str, str, str, str, int, int, tuple[str, ...]]]


class NodeRef(NamedTuple):
    """A place in a file that names another node, which any parser may have found."""

    # An id or a name. With `file`, "" stands for the only node there.
    name: str
    line: int
    # From the root, or "" to look in every file.
    file: str = ""
    # It is written `collect(...)`.
    collected: bool = False
    # It comes from the node's code, as a table's name does in a query. Then letter case doesn't matter, it never means
    # the node itself, and it is collected if it has a dimension that the node lacks.
    inferred: bool = False
    # The file defines it only further down, which its language does not allow.
    premature: bool = False
    # It is written `window(...)`. `selector` has the keywords of that, of `collect` or of `pick`.
    windowed: bool = False
    selector: KeySelector = NO_SELECTOR
    # The name in `tagged(...)`.
    tag: str = ""


class Parameter(NamedTuple):
    """A parameter that an input or a key can fill by name."""

    name: str
    reader: Reader = ""
    # It takes a key's text, and not the key.
    is_text: bool = False
    has_default: bool = False
    is_used: bool = True
    positional_only: bool = False
    # Given several keys' tables, it takes them as one and not as a list.
    is_table: bool = False
    # With `is_table`: results that are not all tables arrive as a dict by key.
    takes_dict: bool = False


class Signature(NamedTuple):
    """What a node's callable takes. By default that is any input and any key."""

    parameters: Sequence[Parameter] = ()
    takes_any: bool = True
    # How a table reaches an input that is not among the parameters.
    reader: Reader = ""
    # Something else, such as a decorator, may fill any parameter.
    is_wrapped: bool = False


class Code(NamedTuple):
    """What a node runs, and the digests that tell when that has changed."""

    # Of the meaning of its own code. barca adds the keywords that can change a result.
    digest: str = ""
    # As in `Node`: how a worker gets the callable.
    runner: str = ""
    payload: bytes = b""
    # The installed distributions whose versions count.
    packages: Sequence[str] = ()
    # The parameters that a runner reads, so that `--set` knows them. The names of dimensions are passed over.
    params: Sequence[str] = ()

    # The rest is for code that reaches other code. First the digests of more that counts, such as of `Parsed.parts`.
    covers: Sequence[str] = ()
    salt: str = ""
    # The digests that count too where consumers know the node's value by its content.
    behind_value: frozenset[str] = frozenset()
    # As in `Node`.
    module: str = ""
    classes: str = ""
    holders: tuple[Span, ...] = ()
    effects: tuple[str, ...] = ()


class NodeSpec(NamedTuple):
    """One node as its file declares it."""

    file: str
    name: str
    kind: Kind
    # The lines that `why` and the web UI show as its source.
    line: int
    end_line: int
    code: Code = Code()
    # Values for the fields of `Node` that keywords set, such as "retries" and "sinks", and "id" for a `name=`.
    options: Mapping[str, Any] = {}
    # By the parameter that receives it.
    inputs: Mapping[str, NodeRef] = {}
    # By dimension: the node that its keys come from, `Dimension.code`, or a time dimension with no name yet.
    partitions: Mapping[str, NodeRef | str | Dimension] = {}
    signature: Signature = Signature()
    # Why it can't run. It and its consumers are left out, and asking for one gives this error.
    problem: Problem | None = None
    # The parameters that receive `previous()`.
    previous: tuple[str, ...] = ()
    # For a check, its asset. Unless `inputs` names that too, the first parameter receives it.
    checked: NodeRef | None = None

    def __str__(self) -> str:
        return f"{self.kind} '{self.name}'"

    @property
    def id(self) -> str:
        return self.options.get("id") or f"{self.file}:{self.name}"

    @property
    def references(self) -> list[NodeRef]:
        found = list(self.inputs.values())
        if self.partitions or self.checked:
            found += [each for each in (*self.partitions.values(), self.checked) if isinstance(each, NodeRef)]
        return found


class GroupSpec(NamedTuple):
    """A `group(...)` as its file declares it. Another group refers to it by `variable`."""

    file: str
    variable: str
    name: str
    description: str
    members: Sequence[NodeRef]
    output: NodeRef


class ModuleSpec(NamedTuple):
    """A Python module that workers may need, and the names of those that it may import."""

    module: Module
    imports: tuple[str, ...]
    # The top-level names of the installed packages that its own import loads.
    libraries: tuple[str, ...] = ()


class Parsed(NamedTuple):
    """All that one parser found in a project."""

    nodes: Sequence[NodeSpec] = ()
    problems: Sequence[Problem] = ()
    groups: Sequence[GroupSpec] = ()
    # Pairs of a kind and a message, which every command repeats.
    warnings: Sequence[tuple[str, str]] = ()
    parts: Parts = {}
    modules: Sequence[ModuleSpec] = ()
    # Anything that `marshal` can write. The parser gets it back as `Sources.notes`, to skip unchanged files.
    notes: Any = None
