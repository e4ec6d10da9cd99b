"""Joins a draft to the nodes above it, and holds it to the rules for inputs, partitions and parameters."""

from collections.abc import Callable
from typing import Any

from barca_core.analysis.facts import Parameter
from barca_core.analysis.modules import SourceModule
from barca_core.graph.drafts import Draft, Link, too_early
from barca_core.graph.problems import Invalid
from barca_core.model.errors import did_you_mean
from barca_core.model.nodes import Dimension, Input, Node

# Whether some statement may change a global while modules are imported.
IsChanged = Callable[[SourceModule, str], bool]


def wire(draft: Draft, sources: dict[Link, Node], is_changed: IsChanged) -> dict[str, Any]:
    """The fields of a Node that say how it is connected."""
    declared, reading = draft.declared, draft.reading
    parameters = {parameter[0]: parameter for parameter in declared.parameters if not parameter[4]}
    for link, node in sources.items():
        if link.line < 0:
            raise too_early(link)
        if node.traits.acts and draft.kind != "task":
            raise Invalid(
                link.line,
                f"{draft} reads task '{node.function}', and a task is never cached.",
                f"Make '{node.function}' an asset, or make '{declared.function}' a task.",
            )
    dimensions = _dimensions(draft, sources, is_changed) if draft.partitions else {}
    edges = [
        (name, sources[link], _mode(draft, link, sources[link], dimensions)) for name, link in draft.inputs.items()
    ]
    for source in draft.partitions.values():
        if isinstance(source, Link):
            node = sources[source]
            mode = "key" if node.dimensions else "item"
            if not any(other is node and its_mode == mode for _, other, its_mode in edges):
                free = node.function in parameters and node.function not in (
                    *draft.inputs,
                    *dimensions,
                    *(e[0] for e in edges),
                )
                edges.append((node.function if free else "", node, mode))
    filled = [name for name, _, _ in edges if name]
    unfilled: list[str] = []
    if (
        len(filled) != len(parameters)
        or dimensions
        or len(parameters) != len(declared.parameters)
        or parameters.keys() - filled
    ):
        unfilled = _check_parameters(draft, parameters, filled, dimensions)
    inputs = [
        Input(node.id, mode, name, reading.reader(parameters[name][1]) if name in parameters else "")
        for name, node, mode in edges
    ]
    fields: dict[str, Any] = {
        "inputs": tuple(inputs),
        "unfilled": tuple(unfilled),
        "required": tuple([name for name, parameter in parameters.items() if not parameter[2]]),
        "unused": tuple([name for name in filled if name in parameters and not parameters[name][3] and name[0] != "_"]),
    }
    if dimensions:
        names = sorted(dimensions)
        fields["nesting"] = tuple(dimensions)
        fields["dimensions"] = tuple(dimensions[name] for name in names)
        fields["text_dimensions"] = tuple(n for n in names if n in parameters and reading.is_text(parameters[n][1]))
    elif draft.fields.get("batch") is not None:
        raise Invalid(declared.line, f"{draft} has batch= but no partitions.", "Remove batch=, or add partitions=.")
    return fields


def _dimensions(draft: Draft, sources: dict[Link, Node], is_changed: IsChanged) -> dict[str, Dimension]:
    found: dict[str, Dimension] = {}
    for name, source in draft.partitions.items():
        if not isinstance(source, Link):
            code, relied_on = source
            given = [
                Dimension(
                    name, draft.id, code="" if any(is_changed(draft.module, each) for each in relied_on) else code
                )
            ]
        elif not (node := sources[source]).dimensions:
            given = [Dimension(name, node.id, listed=True)]
        elif name in (names := [dimension.name for dimension in node.dimensions]):
            given = [node.dimensions[names.index(each)] for each in node.nesting]
        else:
            raise Invalid(
                source.line,
                f"{draft} calls the keys of '{node.function}' '{name}', but its dimension is '{', '.join(names)}'.",
                f'Use the same name: partitions={{"{names[0]}": partitions_from({node.function})}}.',
            )
        for dimension in given:
            if found.setdefault(dimension.name, dimension) != dimension:
                message = f"{draft} gets the dimension '{dimension.name}' from two places."
                raise Invalid(draft.declared.line, message, "Give each dimension one source of keys.")
    return found


def _mode(draft: Draft, link: Link, node: Node, dimensions: dict[str, Dimension]) -> Any:
    if not node.dimensions:
        return "whole"
    if link.collected:
        return "collect"
    if missing := [dimension.name for dimension in node.dimensions if dimension.name not in dimensions]:
        raise Invalid(
            link.line,
            f"{draft} reads '{node.function}', which is partitioned by '{missing[0]}', a dimension that it lacks.",
            f"Write collect({node.function}) to get every key's result, or add "
            f'partitions={{"{missing[0]}": partitions_from({node.function})}}.',
        )
    return "key"


def _check_parameters(
    draft: Draft, parameters: dict[str, Parameter], filled: list[str], dimensions: dict[str, Dimension]
) -> list[str]:
    """Returns the parameters that a task leaves for `parallel` to fill."""
    declared = draft.declared
    for name, _, has_default, _, kind in declared.parameters:
        if kind == "/" and (not has_default or name in (*filled, *dimensions)):
            raise Invalid(
                declared.line,
                f"the parameter '{name}' of {draft} is positional-only.",
                "Remove the '/': barca passes arguments by name.",
            )
    takes_any = any(parameter[4] == "**" for parameter in declared.parameters)
    given = {*filled, *dimensions}
    for name in (*draft.inputs, *dimensions):
        what = "dimension" if name in dimensions else "input"
        line = draft.inputs[name].line if name in draft.inputs else declared.line
        if name in dimensions and name in draft.inputs:
            raise Invalid(line, f"'{name}' is both an input and a dimension of {draft}.", "Rename one of them.")
        if name not in parameters and not (takes_any and name):
            remedy = did_you_mean(name, parameters.keys() - given, f"Add a parameter '{name}', or remove the {what}.")
            raise Invalid(line, f"{draft} has the {what} '{name}', which is not one of its parameters.", remedy)
    unfilled = [name for name, parameter in parameters.items() if not parameter[2] and name not in given]
    # Another decorator may fill any parameter.
    if not unfilled or any(not draft.reading.marker(each) for each in declared.decorators):
        return []
    if draft.kind == "task":
        return unfilled
    remedy = f'Add it to the decorator, as inputs={{"{unfilled[0]}": ...}}, or give it a default.'
    raise Invalid(
        declared.line,
        f"nothing fills the parameter '{unfilled[0]}' of {draft}.",
        remedy if draft.kind == "asset" else "Give it a default.",
    )
