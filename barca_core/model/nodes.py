"""The nodes of a valid graph, with every name resolved."""

from collections.abc import Sequence
from typing import Any, Literal

from barca_core.model.kinds import TRAITS, Traits
from barca_core.model.kinds import Kind as Kind
from barca_core.model.tuples import NamedTuple

# How a table reaches a parameter: the name of a provider of tables, or "" where no annotation asks for one.
Reader = str
Mode = Literal["whole", "collect", "key", "item", "over", "window", "pick", "previous"]

# The builtins that `Dimension.code` may use, and still be evaluated without importing its module.
PURE_BUILTINS = (
    *("abs", "all", "any", "bin", "bool", "bytes", "chr", "dict", "divmod", "enumerate", "filter", "float", "format"),
    *("frozenset", "hex", "int", "len", "list", "map", "max", "min", "oct", "ord", "pow", "range", "repr", "reversed"),
    *("round", "set", "slice", "sorted", "str", "sum", "tuple", "zip"),
)

# A top-level statement: its file as in `Module.path`, its first line (decorators included) and its last.
Span = tuple[str, int, int]
# Stands for every statement of every file.
EVERYWHERE: Span = ("", 0, 0)


class KeySelector(NamedTuple):
    """The arguments of `collect`, `window` or `pick`: which upstream keys an input takes, and in what form."""

    before: int = 0
    after: int = 0
    complete: bool = False
    # The upstream dimensions that are gathered, sorted.
    over: tuple[str, ...] = ()
    # Pairs of a dimension and a key's text.
    picked: tuple[tuple[str, str], ...] = ()
    skip_failed: bool = False
    # In place of a list: a dict by key, or one table. With both, the table if all results are tables.
    keys: bool = False
    as_table: bool = False


NO_SELECTOR = KeySelector()


class Input(NamedTuple):
    """An edge. `mode` says which part of the upstream node each step depends on.

    whole: the result of an unpartitioned node. collect: every key's result, as a list. key: the result for the
    step's own key. item: the entry for the step's key in the list or dict that the keys come from. over, window and
    pick: as `given` says. previous: the node's own result for the period before.
    """

    node: str
    mode: Mode
    # "" if no parameter receives it. One that starts with "_" receives None.
    param: str
    reader: Reader = ""
    # The fields of its `KeySelector`, or () for the defaults.
    given: tuple[Any, ...] = ()

    @property
    def selector(self) -> KeySelector:
        return KeySelector._make(self.given) if self.given else NO_SELECTOR

    @property
    def loaded(self) -> bool:
        return bool(self.param) and not self.param.startswith("_")


class TimeRange(NamedTuple):
    """The arguments of a time dimension. Instants are in seconds since 1970."""

    # Any instant in the first period, and in the last.
    start: float
    end: float | None
    zone: str
    current: bool


class Dimension(NamedTuple):
    """Where a dimension's keys come from. `partitions_from` of a partitioned node repeats that node's dimensions."""

    name: str
    # The node whose decorator holds the `partitions(...)` expression or, if `listed`, whose result lists the keys.
    origin: str
    listed: bool = False
    # For an expression that reaches only literals and pure builtins: source that leaves the keys in `__keys__`.
    code: str = ""
    # For a time dimension, "daily" or one of its kin. With a range it has no origin, and without one a worker gives it.
    unit: str = ""
    range: TimeRange | None = None
    # The nodes whose windows with `complete=True` hold back its newest keys.
    complete_for: tuple[str, ...] = ()


class Sink(NamedTuple):
    """The arguments of a `@sink`, and its line."""

    path: str
    line: int
    serializer: str | None = None
    partition_by: tuple[str, ...] = ()
    rows_per_file: int | None = None


class Cron(NamedTuple):
    """The arguments of `Schedule`."""

    expression: str
    max_failures: int | None = None
    timeout_seconds: float | None = None
    batch: int | str | None = None


class Node(NamedTuple):
    """An asset, sensor, task or check, joined to its inputs and hashed."""

    id: str
    kind: Kind
    # Relative to the root, with forward slashes.
    file: str
    # The Python module that defines it, or "" if it has a `runner`.
    module: str
    # Its name within its file.
    function: str
    # From the first decorator to the end of the body.
    line: int
    end_line: int

    # The digest of all the code and packages that the step reaches: its own `Part`.
    definition: str
    # The digest of the project classes and functions that a pickled result could name, or "" if there are none.
    classes: str = ""
    # The reached statements whose reads outlive a step: they call something at import, or remember between calls.
    holders: tuple[Span, ...] = ()
    # The project modules that it imports, directly or not, whose import changes something outside themselves.
    effects: tuple[str, ...] = ()

    inputs: tuple[Input, ...] = ()
    # Sorted by name.
    dimensions: tuple[Dimension, ...] = ()
    # The dimensions whose parameter is annotated `str` or `list[str]`, and so gets the key's text.
    text_dimensions: tuple[str, ...] = ()
    # The parameters that have no default.
    required: tuple[str, ...] = ()
    # Loaded inputs that the function never mentions.
    unused: tuple[str, ...] = ()

    freshness: Literal["always", "manual", "schedule"] = "always"
    schedule: Cron | None = None
    serializer: str | None = None
    env: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    track_reads: bool = True
    cutoff: bool = False
    retries: int = 1
    retry_backoff: float = 0.0
    timeout_seconds: float | None = None
    weight: int = 1
    lock: str | None = None
    # A size, "all", or "groups" for `batches(...)` and `batches_by(...)`, which a worker evaluates.
    batch: int | str | None = None
    sinks: tuple[Sink, ...] = ()
    description: str = ""
    tags: tuple[tuple[str, str], ...] = ()
    # The names of the dimensions in declared order, which is how a dataset's folders nest.
    nesting: tuple[str, ...] = ()
    # A task's parameters that only `parallel` can fill.
    unfilled: tuple[str, ...] = ()
    # For a node that is no Python function: "module:attribute" of what a worker calls with it, to get the callable.
    runner: str = ""
    # What the parser leaves for the runner, such as the text of a query.
    payload: bytes = b""
    # As in `Code`.
    params: tuple[str, ...] = ()
    # "key" or "node", where the user has said which steps share a process.
    isolation: str | None = None
    # In seconds.
    max_age: float | None = None
    # Whether `max_age=` is given at all, "forever" included.
    has_max_age: bool = False
    # Whether it stands for a table that it writes elsewhere. With None, what its steps are seen to do decides.
    external: bool | None = None
    lookback: int = 0
    pin_after: int | None = None
    # The inputs that are `previous()`. They name the node itself, so they are no edges of the graph.
    previous: tuple[Input, ...] = ()
    # For the node that stands for a `tagged(...)`: the id of the asset, and the tag.
    tag_of: tuple[str, ...] = ()
    # For a check: the id of its asset, whether a failure fails the run, and the dimensions that it is not passed.
    checked: str = ""
    blocking: bool = True
    unnamed_dimensions: tuple[str, ...] = ()
    # The most keys that run at once, and from `rate=`, the least seconds between the starts of two steps.
    concurrency: int | None = None
    interval: float = 0.0

    @staticmethod
    def of(plain: Sequence[Any]) -> "Node":
        """From the nested tuples that packing makes of one. Every command does this for every node."""
        new, fields = tuple.__new__, list(plain)
        fields[_INPUTS] = tuple([new(Input, each) for each in fields[_INPUTS]])
        if fields[_DIMENSIONS] or fields[_SCHEDULE] or fields[_SINKS]:
            fields[_DIMENSIONS] = tuple(map(_dimension_of, fields[_DIMENSIONS]))
            fields[_PREVIOUS] = tuple(map(Input._make, fields[_PREVIOUS]))
            fields[_SCHEDULE] = fields[_SCHEDULE] and Cron(*fields[_SCHEDULE])
            fields[_SINKS] = tuple(map(Sink._make, fields[_SINKS]))
        return new(Node, fields)

    @property
    def name(self) -> str:
        """The short name: `name=` if it was given, else the function's."""
        return self.function if self.id == f"{self.file}:{self.function}" else self.id

    @property
    def traits(self) -> Traits:
        return TRAITS[self.kind]

    @property
    def time_dimension(self) -> Dimension | None:
        for dimension in self.dimensions:
            if dimension.unit:
                return dimension
        return None

    @property
    def resumes(self) -> bool:
        """Whether it acts, and yet only once for each key and its inputs."""
        return bool(self.dimensions and self.traits.acts and self.time_dimension)

    @property
    def is_tracked(self) -> bool:
        """Whether what its steps read is recorded."""
        return self.track_reads and TRAITS[self.kind].cached

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def holds(self, file: str, line: int) -> bool:
        """Whether a line lies in one of `holders`."""
        return any(not path or (path == file and first <= line <= last) for path, first, last in self.holders)

    @property
    def upstream(self) -> list[str]:
        return list({edge.node: None for edge in self.inputs})


_INPUTS, _DIMENSIONS, _SCHEDULE, _SINKS = map(Node._fields.index, ("inputs", "dimensions", "schedule", "sinks"))
_PREVIOUS = Node._fields.index("previous")


def _dimension_of(plain: Sequence[Any]) -> Dimension:
    dimension = Dimension._make(plain)
    return dimension._replace(range=TimeRange._make(dimension.range)) if dimension.range else dimension


def is_selector(target: str) -> bool:
    """Whether it has the form of `tag:finance` or `orders+`."""
    return target.startswith("tag:") or target.endswith("+")


class NodeGroup(NamedTuple):
    """A `group(...)`. Members are ids of nodes or of other groups."""

    id: str
    name: str
    description: str
    members: tuple[str, ...]
    output: str


class Part(NamedTuple):
    """One piece of what a definition's digest covers. Parts form a graph without cycles, keyed by digest."""

    # "code" is named like "helpers.py:clean", "package" like "pandas" or "Python". A "cycle" only joins others.
    kind: Literal["code", "package", "cycle"]
    name: str
    # The digest of this piece's own meaning, or a package's version.
    own: str
    text: str
    children: tuple[str, ...]


class Module(NamedTuple):
    """A project module exactly as it was hashed. Workers import this, whatever is on disk by then."""

    name: str
    # Relative to the root if it lies under it, else absolute. A namespace package has its folder here.
    path: str
    is_package: bool
    source: bytes
    # The marshalled code object, compiled with `path` as its file name. Empty for a namespace package.
    code: bytes
    # The lines of the top-level definitions that may keep a value from one call to the next.
    remembers: tuple[tuple[int, int], ...] = ()
    # How `code` differs from `source`: a script's own statements are left out, and some imports get other names.
    is_script: bool = False
    renamed: tuple[tuple[str, str], ...] = ()
