"""Checks each `group(...)`, which shows some nodes as one."""

from collections.abc import Iterable

from barca_core.graph.joining import PendingNode, PendingNodes
from barca_core.graph.wiring import check_order
from barca_core.model.nodes import NodeGroup
from barca_core.model.problems import Invalid, Problem
from barca_core.model.specs import GroupSpec
from barca_core.model.walking import reachable


def finish_groups(groups: Iterable[GroupSpec], pending_nodes: PendingNodes) -> list[NodeGroup]:
    """The groups whose members are all valid."""
    specs = {f"group:{group.file}:{group.variable}": group for group in groups}
    found: dict[str, NodeGroup] = {}
    for group_id, spec in specs.items():
        try:
            ids = []
            for reference in (*spec.members, spec.output):
                check_order(reference)
                if (inner := f"group:{reference.file}:{reference.name}") in specs:
                    ids.append(inner)
                elif isinstance(member := pending_nodes.find(reference), PendingNode) and not member.problem:
                    ids.append(member.spec.id)
            if len(ids) > len(spec.members):
                members = tuple(dict.fromkeys(ids[:-1]))
                found[group_id] = NodeGroup(group_id, spec.name, spec.description, members, ids[-1])
        except Invalid as invalid:
            pending_nodes.problems.append(invalid.problem(spec.file))
    valid = []
    for group in found.values():
        inside = reachable(group.members, lambda each: found[each].members if each in found else ())
        if group.output not in inside:
            spec, message = specs[group.id], f"the output of the group '{group.name}' is not one of its members."
            pending_nodes.problems.append(Problem(spec.file, spec.output.line, message, "Add it to members=."))
        elif group.id not in inside and all(each in found for each in inside if each in specs):
            valid.append(group)
    return valid
