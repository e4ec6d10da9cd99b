"""The jobs that are not steps: whatever else needs the user's code or the user's values."""

from collections.abc import Sequence
from typing import Any

from barca_core.cache.keys import KeyListing, decode, text
from barca_core.model import markers
from barca_core.model.errors import UsageError
from barca_core.model.keys import Key
from barca_core.model.messages import Answer
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.values.artifact_io import Reference, load_each
from barca_core.values.errors import Lost
from barca_core.worker.context import LostInputs, WorkerContext
from barca_core.worker.faults import fault_of
from barca_core.worker.inputs import dict_key
from barca_core.worker.saving import is_of_the_project


def evaluate_keys(context: WorkerContext, node: Node, dimension: str) -> Answer:
    from barca_core.cache.listing import list_periods, list_values

    declared = _declared(context, node)["partitions"][dimension]
    if isinstance(declared, markers.Periods):
        return Answer(list_periods(declared, node))
    return _with_classes(context, node, list_values(declared.values, node, context.artifact_io.libraries))


def list_keys(context: WorkerContext, plain: Any, result: bytes) -> Answer:
    from barca_core.cache.listing import list_result

    node = Node.of(plain)
    return _with_classes(context, node, list_result(context.load(result), node, context.artifact_io.libraries))


def _with_classes(context: WorkerContext, node: Node, listing: KeyListing) -> Answer:
    """A step may call a method of its key without naming the class, so such a key changes when its class does."""

    def marked(key: Key) -> Key:
        if isinstance(key, str) or not isinstance(key[3], bytes) or not is_of_the_project(decode(key), context.modules):
            return key
        return key[0], key[1] + node.classes, *key[2:]

    return Answer(listing._replace(keys=list(map(marked, listing.keys))) if node.classes else listing)


def group_keys(context: WorkerContext, node: Node, keys: Sequence[Sequence[Key]]) -> Answer:
    """The positions of the keys that share each call, under `batches` or `batches_by`."""
    rule: markers.Batches = _declared(context, node)["batch"]
    rule.groups = [list(group) for group in rule.groups]
    declared = {_texts(key, len(node.dimensions)): place for place, group in enumerate(rule.groups) for key in group}
    groups: dict[Any, list[int]] = {}
    for place, key in enumerate(keys):
        texts = tuple(map(text, key))
        if rule.by:
            named = zip(node.dimensions, key, strict=True)
            name = rule.by(dict_key(tuple(text(k) if d.name in node.text_dimensions else decode(k) for d, k in named)))
        elif rule.strict and texts not in declared:
            raise UsageError(
                f"{node.place}: the key {', '.join(texts)} of '{node.name}' is in none of its batches.",
                "Add it to a group, or drop strict=True to run it alone.",
            )
        else:
            name = declared.get(texts, texts)
        groups.setdefault(name, []).append(place)
    size = rule.max_size or len(keys)
    return Answer([group[start : start + size] for group in groups.values() for start in range(0, len(group), size)])


def as_json(context: WorkerContext, results: Sequence[bytes]) -> Answer:
    from barca_core.values.jsonable import to_json

    def shown(artifact: Reference) -> bytes:
        # Not `load`, which would convert every table to the default type.
        return to_json(context.artifact_io.restore(artifact, ""), context.artifact_io.libraries)

    try:
        return Answer(load_each(shown, map(Result.of, results)))
    except Lost as lost:
        raise LostInputs(lost, results) from None


def sample(context: WorkerContext, result: bytes, rows: int) -> Answer:
    from barca_core.values import jsonable

    try:
        start = jsonable.sample(context.artifact_io, Result.of(result), rows)
        return Answer(jsonable.to_json(start, context.artifact_io.libraries))
    except Lost as lost:
        raise LostInputs(lost, [result]) from None


def preview(context: WorkerContext, result: bytes) -> Answer:
    from barca_core.values import jsonable, preview

    try:
        start = preview.preview(context.artifact_io, Result.of(result))
        return Answer(jsonable.to_json(start, context.artifact_io.libraries))
    except Lost as lost:
        raise LostInputs(lost, [result]) from None


def export(
    context: WorkerContext,
    plain: Any,
    place: int,
    items: Sequence[tuple[tuple[str, ...], bytes]],
    current: Any,
    shared: Any,
) -> Answer:
    from barca_core.sinks import export as sinks

    node = Node.of(plain)
    artifacts = [(key, Result.of(result).artifact) for key, result in items]
    root, options = context.setup.root, context.setup.storage_options
    context.tracker.begin(None)
    try:
        sinks.export(
            context.artifact_io, node.sinks[place], root, options, node.nesting, artifacts, current, set(shared)
        )
    except Exception as error:
        report = context.tracker.end(None, failed=True)
        cause = LostInputs(error, [result for _, result in items]) if isinstance(error, Lost) else error
        return Answer(None, fault_of(cause, context), report)
    return Answer(None, None, context.tracker.end(None))


def _declared(context: WorkerContext, node: Node) -> dict[str, Any]:
    """The arguments of the node's decorator, as importing its module evaluated them."""
    context.node = None
    context.tracker.begin(node)
    try:
        module = context.module(node.module)
    finally:
        context.tracker.end(None, failed=True)
    for line, options in markers.declared.get(module.__name__, {}).items():
        if node.line <= line <= node.end_line:
            return options
    raise UsageError(
        f"{node.place}: importing the file did not declare '{node.name}'.", "Define it at the top level of the file."
    )


def _texts(key: Any, dimensions: int) -> tuple[str, ...]:
    return (str(key),) if dimensions == 1 else tuple(map(str, key))
