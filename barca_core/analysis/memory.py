"""Which definitions may keep a value from one call to the next, so that what one step read can reach another."""

import sys

from barca_core.analysis import known_names as words
from barca_core.analysis.facts import CHANGED, SET, UnitFlag, Use
from barca_core.analysis.links import Edge, Vertex

_KEEPS, _CHANGES = 1, 2


def remembering(ordered: list[list[Vertex]]) -> set[Vertex]:
    """`ordered` is the components of the graph, each after those that it reaches."""
    vertices = [vertex for members in ordered for vertex in members]
    edges = {edge for vertex in vertices for edge in vertex.edges}
    # The edges that may store a value, in code that changes what it is given and in code that doesn't.
    storing = {_CHANGES: {edge for edge in edges if _stores(edge, _CHANGES)}}
    storing[0] = {edge for edge in storing[_CHANGES] if _stores(edge, 0)}
    if not storing[_CHANGES] and not any(
        v.traits & (UnitFlag.REMEMBERS | UnitFlag.STATEFUL | UnitFlag.ACTS) for v in vertices
    ):
        return set()
    below: dict[Vertex, int] = {}
    found: set[Vertex] = set()
    for members in ordered:
        flags = 0
        for vertex in members:
            for child in vertex.children:
                flags |= below.get(child, 0)
            for edge in vertex.edges:
                if edge.root in (CHANGED, SET):
                    flags |= _CHANGES | (_KEEPS if edge.root == SET else 0)
                if not flags & _KEEPS and _may_cache(edge):
                    flags |= _KEEPS
        for vertex in members:
            if vertex.traits & UnitFlag.REMEMBERS or not storing[flags & _CHANGES].isdisjoint(vertex.edges):
                found.add(vertex)
            if vertex in found or vertex.traits & UnitFlag.STATEFUL:
                flags |= _KEEPS
        below.update(dict.fromkeys(members, flags))

    # Top down: what a lasting value may hold.
    lasting: set[Vertex] = set()
    for members in reversed(ordered):
        for vertex in members:
            if any(below[decorator] & _KEEPS for decorator in vertex.decorators):
                found.add(vertex)
            if (
                vertex.traits & (UnitFlag.CALLS | UnitFlag.DECORATOR | UnitFlag.CLASS) == UnitFlag.CALLS
                and below[vertex] & _KEEPS
            ):
                found.update(function for edge in vertex.edges if edge.use & Use.NOW for function in edge.named)
                if any(edge.use & Use.SOON for edge in vertex.edges):
                    found.add(vertex)
        if any(vertex in lasting or vertex in found for vertex in members):
            lasting.update(members, *(vertex.children for vertex in members))
        for vertex in members:
            if vertex.traits & UnitFlag.CALLS:
                lasting.update(*(edge.vertices for edge in vertex.edges if edge.use & (Use.NOW | Use.HINT) == Use.NOW))
    return found | {vertex for vertex in lasting if vertex.traits & UnitFlag.STATEFUL}


def _stores(edge: Edge, flags: int) -> bool:
    """Whether a function may put something into a value that outlives the call."""
    if edge.use & (Use.NOW | Use.READ | Use.HINT):
        return False
    if edge.use & Use.WRITE or edge.target.is_vague:
        return True
    for vertex, (_, _, rest) in zip(edge.vertices, edge.target.units, strict=False):
        if (rest and rest[-1] in words.MUTATORS) or (vertex.traits & UnitFlag.EMPTY and flags & _CHANGES):
            return True
        if edge.use & Use.DISCARD and rest and rest[-1] in words.LOADING_METHODS:
            return True
    return False


def _may_cache(edge: Edge) -> bool:
    if not edge.use & Use.CALL:
        return False
    for name, _ in edge.target.externals:
        top = name.partition(".")[0]
        if "cache" in name or (top not in sys.stdlib_module_names and top != "barca"):
            return True
    return False
