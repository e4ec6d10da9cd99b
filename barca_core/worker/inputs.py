"""Builds the arguments of one call from its keys and its inputs' artifacts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, Protocol

from barca_core.cache.keys import decode, text
from barca_core.cache.mappings import MAPPINGS
from barca_core.model.messages import Step
from barca_core.model.nodes import Input, Node
from barca_core.model.results import Artifact, Result
from barca_core.values.artifact_io import ArtifactIO
from barca_core.values.errors import Lost, Unstorable
from barca_core.values.formats import holds_json
from barca_core.worker.context import LostInputs

# By parameter, the packed results of an input that all keys share.
Shared = Mapping[str, Sequence[bytes]]
_ABSENT = object()
_reader_of = attrgetter("reader")


class InputSource(Protocol):
    """What loads a step's inputs: a `WorkerContext`, or the program that calls `barca.inputs`."""

    entries: tuple[bytes, Any]

    @property
    def artifact_io(self) -> ArtifactIO: ...

    @property
    def monitor(self) -> Any:
        """Its `note_input` is told of each value that the step is given."""

    def load(self, result: bytes, reader: Any = "") -> Any: ...


class Arguments:
    """Builds the arguments of a node's calls. Each loads its own copy of every input, so none affects another."""

    def __init__(self, context: InputSource, node: Node, shared: Shared) -> None:
        self._context, self._node, self._shared = context, node, shared
        edges = node.inputs + node.previous
        self.has_readers = any(map(_reader_of, edges))
        self._unloaded = {edge.param: None for edge in edges if edge.param and not edge.loaded}
        self._loaded = [(edge, MAPPINGS[edge.mode]) for edge in edges if edge.loaded]
        # A step's own inputs come in the order of their parameters' names.
        self._keyed = sorted([edge.param for edge, _ in self._loaded if edge.param not in shared])
        # By parameter and row.
        self._ahead: dict[str, dict[int, Any]] = {}

    def load_ahead(self, steps: Sequence[Step]) -> None:
        """Load the plain values that these steps each have to themselves, which is three times as fast together."""
        for edge, mapping in self._loaded:
            if edge.param in self._keyed and not (mapping.gathers or edge.reader):
                place = self._keyed.index(edge.param)
                results = [result for step in steps for result in step.inputs[place]]
                if len(results) == len(steps):
                    values = self._context.artifact_io.load_plain(list(Artifact.of_each(results))) or ()
                    self._ahead[edge.param] = dict(zip([step.row for step in steps], values, strict=False))

    def of(self, steps: Sequence[Step], batched: bool) -> dict[str, Any]:
        context, node, first = self._context, self._node, steps[0]
        keys = [key_values(node, step) for step in steps] if node.dimensions else [()]
        given: dict[str, Any] = {}
        for place, dimension in enumerate(node.dimensions):
            if type(key := keys[0][place]) not in (str, int) and not dimension.unit:
                context.monitor.note_input(key, holds_objects=True)
            if dimension.name not in node.unnamed_dimensions:
                given[dimension.name] = [each[place] for each in keys] if batched else key
        given |= self._unloaded
        for edge, mapping in self._loaded:
            name = edge.param
            if name in self._ahead and first.row in self._ahead[name]:
                given[name] = self._ahead[name].pop(first.row)
            elif mapping.takes_entry:
                items = [_item(context, node, edge, self._shared[name][0], step) for step in steps]
                if items[0] is not _ABSENT:
                    given[name] = _by_key(keys, items) if batched else items[0]
            elif not mapping.selects_rows:
                given[name] = _value(context, edge, self._shared[name], first)
            elif not batched:
                given[name] = _value(context, edge, first.inputs[self._keyed.index(name)], first)
            elif mapping.gathers:
                place = self._keyed.index(name)
                given[name] = _by_key(keys, [_value(context, edge, step.inputs[place], step) for step in steps])
            else:
                place = self._keyed.index(name)
                given[name] = _batch(context, node, edge, keys, [step.inputs[place][0] for step in steps])
        context.artifact_io.held.clear()
        return given


def _value(context: InputSource, edge: Input, results: Sequence[bytes], step: Step) -> Any:
    """What one key receives."""
    if not MAPPINGS[edge.mode].gathers:
        return context.load(results[0], edge.reader) if results else None
    if not (step.input_keys and edge.param in step.input_keys):
        return _load_all(context, results, edge)
    keys = [tuple(map(decode, key)) for key in step.input_keys[edge.param]]
    context.monitor.note_input(keys, holds_objects=True)
    if edge.selector.as_table and (not edge.selector.keys or _are_tables(results)):
        return _one_table(context, edge, edge.selector.over, keys, results)
    if len(by_key := _by_key(keys, _load_all(context, results, edge))) < len(keys):
        raise Unstorable(f"Two keys of '{edge.param}' are equal, as 1 and 1.0 are, so they make no dict. Drop keys=.")
    return by_key


def _are_tables(results: Sequence[bytes]) -> bool:
    return all(Result.of(packed).shape.get("type") == "table" for packed in results)


def load_entries(context: InputSource, node: Node, shared: Shared) -> None:
    """The dict that the keys take their entries from, so that no process for a single key has to load it all."""
    for edge in node.inputs:
        result = shared[edge.param][0] if edge.loaded and MAPPINGS[edge.mode].takes_entry else context.entries[0]
        if result != context.entries[0] and holds_json(context.artifact_io.registry, Result.of(result)):
            with suppress(LostInputs):
                context.entries = result, context.load(result)


def key_values(node: Node, step: Step) -> tuple[Any, ...]:
    """The keys as the function receives them."""
    pairs = zip(node.dimensions, step.key, strict=True)
    return tuple([text(key) if each.name in node.text_dimensions else decode(key) for each, key in pairs])


def dict_key(key: tuple[Any, ...]) -> Any:
    return key[0] if len(key) == 1 else key


def _by_key(keys: Sequence[tuple[Any, ...]], values: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(map(dict_key, keys), values, strict=True))


def _batch(context: InputSource, node: Node, edge: Input, keys: list[tuple[Any, ...]], results: list[bytes]) -> Any:
    if not (edge.reader and context.artifact_io.libraries.table_type(edge.reader).lazy):
        return _by_key(keys, _load_all(context, results, edge))
    return _one_table(context, edge, [dimension.name for dimension in node.dimensions], keys, results)


def _one_table(
    context: InputSource, edge: Input, names: Sequence[str], keys: list[tuple[Any, ...]], results: Sequence[bytes]
) -> Any:
    from barca_core.values.tables import concatenate

    try:
        table = concatenate(context.artifact_io, list(map(Result.of, results)), names, keys, edge.reader)
    except Lost as lost:
        raise LostInputs(lost, results) from None
    context.monitor.note_input(table, holds_objects=False)
    return table


def _load_all(context: InputSource, results: Sequence[bytes], edge: Input) -> list[Any]:
    try:
        return context.artifact_io.load_many(Artifact.of_each(results), edge.reader)
    except Lost as lost:
        raise LostInputs(lost, results) from None


def _item(context: InputSource, node: Node, edge: Input, result: bytes, step: Step) -> Any:
    """This key's entry in the dict that the keys come from. A list has none to give."""
    if context.entries[0] != result:
        context.entries = result, context.load(result)
    source = context.entries[1]
    if not isinstance(source, Mapping):
        return _ABSENT
    place = next(place for place, dimension in enumerate(node.dimensions) if dimension.origin == edge.node)
    item = source[decode(step.key[place])]
    if type(item) in (str, int, float, bool):
        return item
    from copy import deepcopy

    context.monitor.note_input(item, holds_objects=True)
    return deepcopy(item)
