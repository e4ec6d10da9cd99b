"""Builds the arguments of one call from its keys and its inputs' artifacts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from barca_core.cache.keys import decode, text
from barca_core.cache.mappings import MAPPINGS
from barca_core.model.messages import Step
from barca_core.model.nodes import Input, Node
from barca_core.model.results import Result
from barca_core.values.artifact_io import ArtifactIO
from barca_core.values.errors import Lost, Unstorable
from barca_core.values.formats import holds_json
from barca_core.worker.context import LostInputs

# By parameter, the packed results of an input that all keys share.
Shared = Mapping[str, Sequence[bytes]]
_ABSENT = object()


class InputSource(Protocol):
    """What loads a step's inputs: a `WorkerContext`, or the program that calls `barca.inputs`."""

    entries: tuple[bytes, Any]

    @property
    def artifact_io(self) -> ArtifactIO: ...

    @property
    def monitor(self) -> Any:
        """Its `note_input` is told of each value that the step is given."""

    def load(self, result: bytes, reader: Any = "") -> Any: ...


def arguments(context: InputSource, node: Node, shared: Shared, steps: Sequence[Step], batched: bool) -> dict[str, Any]:
    """Each call loads its own copy of every input, so a step that changes one affects no other."""
    keys = [key_values(node, step) for step in steps]
    given: dict[str, Any] = {}
    for place, dimension in enumerate(node.dimensions):
        if type(keys[0][place]) not in (str, int) and not dimension.unit:
            context.monitor.note_input(keys[0][place], holds_objects=True)
        if dimension.name not in node.unnamed_dimensions:
            given[dimension.name] = [key[place] for key in keys] if batched else keys[0][place]
    # A step's own inputs come in the order of their parameters' names.
    edges = node.inputs + node.previous
    keyed = sorted([edge.param for edge in edges if edge.loaded and edge.param not in shared])
    for edge in edges:
        mapping = MAPPINGS[edge.mode]
        if not edge.loaded:
            if edge.param:
                given[edge.param] = None
        elif mapping.takes_entry:
            items = [_item(context, node, edge, shared[edge.param][0], step) for step in steps]
            if items[0] is not _ABSENT:
                given[edge.param] = _by_key(keys, items) if batched else items[0]
        elif not mapping.selects_rows:
            given[edge.param] = _value(context, edge, shared[edge.param], steps[0])
        elif not batched:
            given[edge.param] = _value(context, edge, steps[0].inputs[keyed.index(edge.param)], steps[0])
        elif mapping.gathers:
            place = keyed.index(edge.param)
            given[edge.param] = _by_key(keys, [_value(context, edge, step.inputs[place], step) for step in steps])
        else:
            place = keyed.index(edge.param)
            given[edge.param] = _batch(context, node, edge, keys, [step.inputs[place][0] for step in steps])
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
        return context.artifact_io.load_many(map(Result.of, results), edge.reader)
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
