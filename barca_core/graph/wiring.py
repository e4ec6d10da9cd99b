"""Connects a node to those above it, and holds it to the rules for inputs, partitions and parameters."""

from typing import Any

from barca_core.graph.keyed_inputs import check_time, keyed_input
from barca_core.model.errors import did_you_mean
from barca_core.model.kinds import TRAITS
from barca_core.model.nodes import NO_SELECTOR, Dimension, Input, Mode, Node
from barca_core.model.problems import Invalid
from barca_core.model.specs import NodeRef, NodeSpec, Parameter


def wire(spec: NodeSpec, upstream: dict[NodeRef, Node]) -> dict[str, Any]:
    """The fields of a Node that say how it is connected."""
    parameters = {each.name: each for each in spec.signature.parameters if not each.positional_only}
    for reference, node in upstream.items():
        check_order(reference)
        traits = TRAITS[node.kind]
        if traits.acts and not TRAITS[spec.kind].acts:
            message = f"{spec} reads task '{node.function}', and a task is never cached."
            raise Invalid(reference.line, message, f"Make '{node.function}' an asset, or make '{spec.name}' a task.")
        if traits.judges:
            message = f"{spec} reads check '{node.function}', which has no value."
            raise Invalid(
                reference.line, message, "Read the asset itself. Its blocking checks come first by themselves."
            )
    if spec.checked:
        return _wire_check(spec, spec.checked, upstream)
    dimensions = _dimensions(spec, upstream) if spec.partitions else {}
    inputs = []
    for name, each in spec.inputs.items():
        node, parameter = upstream[each], parameters.get(name) or Parameter(name, spec.signature.reader)
        if node.dimensions or each.selector is not NO_SELECTOR:
            inputs.append(keyed_input(spec, each, node, dimensions, parameter))
        else:
            inputs.append(Input(node.id, "whole", name, parameter.reader))
    for node in [upstream[source] for source in spec.partitions.values() if isinstance(source, NodeRef)]:
        mode: Mode = "key" if node.dimensions else "item"
        taken = {*dimensions, *spec.previous, *(each.param for each in inputs)}
        name = node.function if node.function in parameters.keys() - taken else ""
        if not any(each.node == node.id and (each.mode == mode or (each.given and not name)) for each in inputs):
            inputs.append(Input(node.id, mode, name, _reader(spec, parameters, name) if name else ""))
    filled = [*spec.previous, *[each.param for each in inputs if each.param]]
    fields: dict[str, Any] = {
        "inputs": tuple(inputs),
        "unfilled": _unfilled(spec, parameters, {*filled, *dimensions}, dimensions),
        "required": tuple([name for name, parameter in parameters.items() if not parameter.has_default]),
        "unused": tuple([n for n in filled if n in parameters and not parameters[n].is_used and n[0] != "_"]),
    }
    if dimensions:
        if any(each.selector.complete for each in inputs):
            time = next(each for each in dimensions.values() if each.unit)
            dimensions[time.name] = time._replace(complete_for=(*time.complete_for, spec.id))
        names = sorted(dimensions)
        fields["previous"] = tuple(Input(spec.id, "previous", n, _reader(spec, parameters, n)) for n in spec.previous)
        fields["nesting"] = tuple(dimensions)
        fields["dimensions"] = tuple(dimensions[name] for name in names)
        fields["text_dimensions"] = tuple(name for name in names if name in parameters and parameters[name].is_text)
    elif spec.options.get("batch") is not None:
        raise Invalid(spec.line, f"{spec} has batch= but no partitions.", "Remove batch=, or add partitions=.")
    if dimensions or spec.previous or spec.options:
        check_time(spec, dimensions)
    return fields


def _wire_check(spec: NodeSpec, checked: NodeRef, upstream: dict[NodeRef, Node]) -> dict[str, Any]:
    """As an asset that takes its keys and its first input from the one that it checks."""
    asset, parameters = upstream[checked], spec.signature.parameters
    if not asset.traits.cached:
        message = f"{spec} checks {asset.kind} '{asset.function}', and only an asset can be checked."
        raise Invalid(checked.line, message, "Check an asset that is made from it.")
    inputs = dict(spec.inputs)
    if not spec.code.runner:
        if not parameters or parameters[0].name in inputs:
            message = f"{spec} has no parameter for the result of '{asset.function}'."
            raise Invalid(spec.line, message, "Add one, before those of inputs=.")
        inputs[parameters[0].name] = checked
    elif not any(upstream[each] is asset for each in inputs.values()):
        inputs["_checked"] = checked
    taken = {each.name for each in parameters}
    unnamed = () if spec.code.runner else tuple(each.name for each in asset.dimensions if each.name not in taken)
    signature = spec.signature._replace(parameters=[*parameters, *map(Parameter, unnamed)])
    partitions = dict.fromkeys(asset.nesting[:1], checked)
    fields = wire(spec._replace(inputs=inputs, partitions=partitions, signature=signature, checked=None), upstream)
    return {**fields, "checked": asset.id, "unnamed_dimensions": unnamed}


def check_order(reference: NodeRef) -> None:
    """This comes after the check for cycles, which says more."""
    if reference.premature:
        message = f"'{reference.name}' is used before it is defined."
        raise Invalid(reference.line, message, "Move its definition above this line.")


def _reader(spec: NodeSpec, parameters: dict[str, Parameter], name: str) -> str:
    return parameters[name].reader if name in parameters else spec.signature.reader


def _dimensions(spec: NodeSpec, upstream: dict[NodeRef, Node]) -> dict[str, Dimension]:
    found: dict[str, Dimension] = {}
    for name, source in spec.partitions.items():
        if isinstance(source, str):
            given = [Dimension(name, spec.id, code=source)]
        elif isinstance(source, Dimension):
            given = [source._replace(name=name, origin="" if source.range else spec.id)]
        elif not (node := upstream[source]).dimensions:
            given = [Dimension(name, node.id, listed=True)]
        elif name in (names := [dimension.name for dimension in node.dimensions]):
            given = [node.dimensions[names.index(each)] for each in node.nesting]
        else:
            raise Invalid(
                source.line,
                f"{spec} calls the keys of '{node.function}' '{name}', but its dimension is '{', '.join(names)}'.",
                f'Use the same name: partitions={{"{names[0]}": partitions_from({node.function})}}.',
            )
        for dimension in given:
            if found.setdefault(dimension.name, dimension) != dimension:
                message = f"{spec} gets the dimension '{dimension.name}' from two places."
                raise Invalid(spec.line, message, "Give each dimension one source of keys.")
    return found


def _unfilled(
    spec: NodeSpec, parameters: dict[str, Parameter], given: set[str], dimensions: dict[str, Dimension]
) -> tuple[str, ...]:
    """The parameters that a task leaves for `parallel` to fill. Any other mismatch is a mistake."""
    if (
        not (dimensions or spec.previous)
        and all(spec.inputs)
        and given == parameters.keys()
        and len(given) == len(spec.signature.parameters)
    ):
        return ()
    for each in spec.signature.parameters:
        if each.positional_only and (not each.has_default or each.name in given):
            message = f"the parameter '{each.name}' of {spec} is positional-only."
            raise Invalid(spec.line, message, "Remove the '/': barca passes arguments by name.")
    for name in (*spec.inputs, *spec.previous, *dimensions):
        what = "dimension" if name in dimensions else "input"
        line = spec.inputs[name].line if name in spec.inputs else spec.line
        if name in dimensions and name in (*spec.inputs, *spec.previous):
            raise Invalid(line, f"'{name}' is both an input and a dimension of {spec}.", "Rename one of them.")
        if name not in parameters and not (spec.signature.takes_any and name):
            remedy = did_you_mean(name, parameters.keys() - given, f"Add a parameter '{name}', or remove the {what}.")
            raise Invalid(line, f"{spec} has the {what} '{name}', which is not one of its parameters.", remedy)
    unfilled = [name for name, parameter in parameters.items() if not parameter.has_default and name not in given]
    if not unfilled or spec.signature.is_wrapped:
        return ()
    traits = TRAITS[spec.kind]
    if traits.acts:
        return tuple(unfilled)
    remedy = f'Add it to the decorator, as inputs={{"{unfilled[0]}": ...}}, or give it a default.'
    message = f"nothing fills the parameter '{unfilled[0]}' of {spec}."
    raise Invalid(spec.line, message, "Give it a default." if traits.observes else remedy)
