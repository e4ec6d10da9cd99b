"""Gives each vertex a digest of its own meaning and of all that it reaches, at a cost linear in the graph."""

from barca_core.analysis.facts import UnitFlag
from barca_core.analysis.links import Vertex
from barca_core.analysis.summaries import LIMIT
from barca_core.model.digests import digest_of, joined
from barca_core.model.specs import Parts
from barca_core.model.walking import reachable

_MOST_ROUNDS = 8


def hash_components(ordered: list[list[Vertex]], parts: Parts) -> None:
    for members in ordered:
        vertex = members[0]
        if len(members) == 1 and vertex not in vertex.children:
            children = tuple([child.digest for child in vertex.children])
            vertex.digest = digest_of(_identity(vertex), *children)
            parts[vertex.digest] = _part(vertex, vertex.meaning, children)
        else:
            _hash_cycle(members, parts)
        _name_classes(members)


def _part(
    vertex: Vertex, meaning: str, children: tuple[str, ...]
) -> tuple[str, str, str, str, int, int, tuple[str, ...]]:
    module, unit = vertex.module, vertex.unit
    if module and unit:
        return vertex.kind, vertex.name, meaning, module.path, unit.line, unit.end_line, children
    return vertex.kind, vertex.name, meaning, "", 0, 0, children


def _identity(vertex: Vertex) -> str:
    return f"{vertex.name}=={vertex.meaning}" if vertex.kind == "package" else vertex.meaning


def _hash_cycle(members: list[Vertex], parts: Parts) -> None:
    """Members are told apart by what they say, so that moving them changes nothing.

    Each round looks one step further. If alike members still come apart after a few, their files and names decide.
    """
    colours = {member: digest_of(_identity(member), *[child.digest for child in member.children]) for member in members}
    distinct = 0
    for _ in range(_MOST_ROUNDS):
        refined = {m: digest_of(colours[m], *[colours.get(child, "") for child in m.children]) for m in members}
        count = len(set(colours.values()))
        colours = refined
        if count in (distinct, len(members)):
            break
        distinct = count
    else:
        names = {member: digest_of(member.name, colours[member]) for member in members}
        colours = {m: digest_of(names[m], *[names.get(child, "") for child in m.children]) for m in members}
    leaves = tuple(sorted(set(colours.values())))
    cycle = digest_of("cycle", *leaves)
    if len(members) > LIMIT:
        leaves = _files_and_packages(members, parts)
    else:
        for member in members:
            parts[colours[member]] = _part(
                member, member.meaning, tuple([c.digest for c in member.children if c.digest])
            )
    parts[cycle] = "cycle", "cycle", "", "", 0, 0, leaves
    for member in members:
        member.digest = digest_of(cycle, colours[member])
        parts[member.digest] = _part(member, member.meaning, (cycle,))


def _files_and_packages(members: list[Vertex], parts: Parts) -> tuple[str, ...]:
    """The parts that stand for all that a large cycle reaches. Any edit would renew a part for each of its members."""
    reached = reachable(members, lambda vertex: vertex.children)
    digests = [vertex.digest for vertex in reached if vertex.digest and not vertex.module]
    for module in {vertex.module for vertex in reached if vertex.module}:
        digests.append(digest_of(module.path, module.file.digest))
        parts[digests[-1]] = "code", module.path, digests[-1], "", 0, 0, ()
    return tuple(sorted(digests))


def _name_classes(members: list[Vertex]) -> None:
    """A pickle names a class or a function by its module, so here it matters where they are."""
    found = set()
    for member in members:
        if member.traits & UnitFlag.PICKLED and member.module:
            found.add(digest_of(member.module.name, member.digest))
        for child in member.children:
            if child.classes:
                found.add(child.classes)
        for edge in member.edges:
            if edge.named:
                found.update(digest_of(each.module.name, each.digest) for each in edge.named if each.module)
    classes = joined(found) if found else ""
    for member in members:
        member.classes = classes
