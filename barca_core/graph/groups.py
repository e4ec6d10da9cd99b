"""Reads `group(...)`, which shows some nodes as one."""

from collections.abc import Callable, Iterable

from barca_core.analysis.facts import Value
from barca_core.graph.drafts import Draft, Link, follow, too_early
from barca_core.graph.options import description
from barca_core.graph.problems import Invalid, Problem
from barca_core.graph.reading import Reading
from barca_core.model.nodes import NodeGroup


class GroupDraft:
    def __init__(self, reading: Reading, variable: str, call: Value) -> None:
        self.file = reading.module.path
        self.id = f"group:{self.file}:{variable}"
        given = reading.arguments(call, "group", ("name",), ("members", "output", "description"))
        if "output" not in given or "members" not in given or given["members"][0] != "list" or not given["members"][1]:
            remedy = 'Write group("Name", members=[a, b], output=b), with the list in the call.'
            raise Invalid(call[2], "a group needs a literal list of members and an output.", remedy)
        self.name = description(reading, given["name"]) or variable
        self.description = description(reading, given["description"]) if "description" in given else ""
        position = reading.module.facts.bindings[variable][-1][0]
        self.links = [follow(reading, each, position) for each in (*given["members"][1], given["output"])]


def finish_groups(
    groups: Iterable[GroupDraft], find: Callable[[Link], Draft | Problem], problems: list[Problem]
) -> list[NodeGroup]:
    """The groups whose members are all valid."""
    by_id = {group.id: group for group in groups}
    found: dict[str, NodeGroup] = {}
    for group in by_id.values():
        try:
            ids = []
            for link in group.links:
                if link.line < 0:
                    raise too_early(link)
                member = by_id.get(f"group:{link.file}:{link.function}") or find(link)
                if isinstance(member, GroupDraft) or (isinstance(member, Draft) and not member.problem):
                    ids.append(member.id)
            if len(ids) == len(group.links):
                found[group.id] = NodeGroup(
                    group.id, group.name, group.description, tuple(dict.fromkeys(ids[:-1])), ids[-1]
                )
        except Invalid as invalid:
            problems.append(invalid.problem(group.file))
    valid = {}
    for name, finished in found.items():
        inside, pending = set(), list(finished.members)
        while pending:
            if (member_id := pending.pop()) not in inside:
                inside.add(member_id)
                pending += found[member_id].members if member_id in found else ()
        if finished.output not in inside:
            message = f"the output of the group '{finished.name}' is not one of its members."
            problems.append(Problem(by_id[name].file, by_id[name].links[-1].line, message, "Add it to members=."))
        elif name not in inside and all(each in found for each in inside if each in by_id):
            valid[name] = finished
    return list(valid.values())
