"""The rules for an input from a partitioned node, and for the keywords that need a time dimension."""

from collections.abc import Iterable, Mapping

from barca_core.model.errors import did_you_mean
from barca_core.model.nodes import NO_SELECTOR, Dimension, Input, Mode, Node
from barca_core.model.problems import Invalid
from barca_core.model.specs import NodeRef, NodeSpec, Parameter

_ADD_TIME = 'Give it a time dimension, as in partitions={"day": daily("2025-01-01")}.'


def keyed_input(
    spec: NodeSpec, reference: NodeRef, source: Node, dimensions: Mapping[str, Dimension], parameter: Parameter
) -> Input:
    selector, names = reference.selector, [dimension.name for dimension in source.dimensions]
    lacked = [name for name in names if name not in dimensions]
    mode: Mode
    if reference.windowed:
        time = source.time_dimension
        if not time or not any(each.unit for each in dimensions.values()):
            which = spec if time else f"'{source.function}'"
            raise Invalid(reference.line, f"window needs periods at both ends, and {which} has none.", _ADD_TIME)
        mode, selector = "window", selector._replace(over=tuple(sorted({time.name, *lacked})))
    elif selector.picked or selector.over:
        named = selector.over or [name for name, _ in selector.picked]
        _check_names(reference, source, named, names)
        _check_matched(spec, reference, source, [name for name in lacked if name not in named])
        mode, selector = "over" if selector.over else "pick", selector._replace(over=tuple(sorted(set(selector.over))))
    elif not names:
        if selector != NO_SELECTOR:
            message = f"'{source.function}' has no partitions, so collect takes no keywords."
            raise Invalid(reference.line, message, "Remove them.")
        return Input(source.id, "whole", parameter.name, parameter.reader)
    elif not (reference.collected or (reference.inferred and lacked)):
        _check_matched(spec, reference, source, lacked)
        return Input(source.id, "key", parameter.name, parameter.reader)
    elif selector == NO_SELECTOR and not parameter.is_table:
        return Input(source.id, "collect", parameter.name, parameter.reader)
    else:
        mode, selector = "over", selector._replace(over=tuple(names if reference.collected else lacked))
    as_table = parameter.is_table and mode != "pick" and (parameter.takes_dict or not selector.keys)
    selector = selector._replace(as_table=as_table, keys=selector.keys or (as_table and parameter.takes_dict))
    return Input(source.id, mode, parameter.name, parameter.reader, tuple(selector))


def check_time(spec: NodeSpec, dimensions: Mapping[str, Dimension]) -> None:
    times, options = [name for name, each in dimensions.items() if each.unit], spec.options
    if len(times) > 1:
        message = f"{spec} has two time dimensions, '{times[0]}' and '{times[1]}'."
        raise Invalid(spec.line, message, "Keep one, and take the other's keys with window().")
    lookback, pin_after = options.get("lookback"), options.get("pin_after")
    for what, given in (("previous()", spec.previous), ("lookback=", lookback), ("pin_after=", pin_after is not None)):
        if given and not times:
            raise Invalid(spec.line, f"{spec} has {what} but no periods.", _ADD_TIME)
    if spec.previous and options.get("batch") is not None:
        message = f"{spec} has batch=, and with previous() its keys run one after another."
        raise Invalid(spec.line, message, "Remove batch=.")
    if lookback and pin_after is not None and lookback >= pin_after:
        message = f"{spec} would pin keys that its lookback= is still to compute again."
        raise Invalid(spec.line, message, "Make pin_after= larger than lookback=.")


def _check_names(reference: NodeRef, source: Node, named: Iterable[str], names: list[str]) -> None:
    for name in named:
        if name not in names:
            known = f"Its dimensions are: {', '.join(names)}." if names else "It has no partitions."
            message = f"'{source.function}' has no dimension '{name}'."
            raise Invalid(reference.line, message, did_you_mean(name, names, known))


def _check_matched(spec: NodeSpec, reference: NodeRef, source: Node, lacked: list[str]) -> None:
    if lacked:
        name, time = source.function, source.time_dimension
        window = f"window({name}) for those of its own period, " if time and time.name == lacked[0] else ""
        raise Invalid(
            reference.line,
            f"{spec} reads '{name}', which is partitioned by '{lacked[0]}', a dimension that it lacks.",
            f"Write collect({name}) to get every key's result, {window}or add "
            f'partitions={{"{lacked[0]}": partitions_from({name})}}.',
        )
