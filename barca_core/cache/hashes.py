"""What goes into each hash.

scope      the definition, the declared variables and the inputs that all keys share
lookup     the scope, a key and that key's inputs: all that is known before the step runs
run hash   the lookup, and what the step was seen to read
token      what a consumer hashes of a result
signature  one digest that settles the lookups of all of a node's keys
"""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from barca_core.cache.keyring import Keyring
from barca_core.cache.keys import Keys
from barca_core.cache.served import Served
from barca_core.model.digests import digest, digest_of, digests_of
from barca_core.model.errors import UsageError
from barca_core.model.nodes import Input, Node
from barca_core.model.packing import pack
from barca_core.model.results import Result, Trace
from barca_core.project.project import Project


class Basis(NamedTuple):
    variables: dict[str, str]
    # By the name of the edge, "" for an input that lacks a result.
    inputs: dict[str, str]
    # Both are "" if something that they cover lacks a result.
    scope: str
    signature: str


class Hasher:
    def __init__(self, project: Project, nodes: Mapping[str, Node], keyring: Keyring) -> None:
        self._project = project
        self._nodes = nodes
        self._keyring = keyring

    def basis(self, node: Node, keys: Keys, served: Mapping[str, Served]) -> Basis:
        variables = {name: self._variable(name) for name in sorted(node.env)} if node.env else {}
        inputs = {}
        shared = [node.definition, *variables.values()]
        by_key = [keys.digest]
        for name, edge in named_edges(node):
            source = served.get(edge.node)
            token = inputs[name] = source.token if source else ""
            shared += (name, edge.mode, edge.reader or "-")
            if edge.mode in ("whole", "collect"):
                shared.append(token)
            else:
                by_key += (token, source.keys.digest or "-") if source else ("",)
            if source and (edge.loaded or edge.mode == "item") and self._hides_code(edge.node, source):
                shared.append(self._nodes[edge.node].classes)
                # So that the reason for a rerun names this input.
                inputs[name] = token and digest_of(token, shared[-1])
        scope = digest_of(*shared) if all(shared) else ""
        signature = digest_of(scope, *by_key) if scope and all(by_key[1:]) else ""
        return Basis(variables, inputs, scope, signature)

    def lookups(self, node: Node, keys: Keys, scope: str, served: Mapping[str, Served]) -> list[str]:
        """One for each key, or "" where an input lacks a result."""
        if not node.dimensions:
            return [scope]
        if not scope or not all(edge.node in served for edge in node.inputs):
            return [""] * len(keys.labels)
        columns: list[Sequence[str]] = []
        for _, edge in named_edges(node):
            source = served[edge.node]
            if edge.mode == "key":
                tokens = source.table.tokens
                columns.append(tokens if source.keys is keys else [tokens[row] for row in rows_of(node, keys, source)])
            elif edge.mode == "item":
                columns += self._versions(node, edge, keys, source)
        lookups = digests_of(zip(repeat(scope), *columns, keys.marks))
        for column in columns:
            if not all(column):
                lookups = [token and lookup for token, lookup in zip(column, lookups, strict=True)]
        return lookups

    def _versions(self, node: Node, edge: Input, keys: Keys, source: Served) -> list[Sequence[str]]:
        listing = self._keyring.listing(edge.node, source)
        if listing.versions is None:
            if edge.param in node.required:
                raise UsageError(
                    f"{node.place}: nothing fills the parameter '{edge.param}' of '{node.name}': "
                    "partitions_from passes no value when its source returns a list.",
                    "Remove the parameter, name the source in inputs=, or return a dict from the source.",
                )
            return []
        if not listing.versions:
            return [[source.token] * len(keys.rows)]
        versions = dict(zip(listing.keys, listing.versions, strict=True))
        places = [place for place, dimension in enumerate(node.dimensions) if dimension.origin == edge.node]
        return [[versions[key[place]] for key in keys.rows] for place in places]

    def _hides_code(self, node_id: str, source: Served) -> bool:
        """Whether the value's classes can change while its token stays, so that a consumer must hash them itself."""
        node = self._nodes[node_id]
        if not node.classes or not (node.kind == "sensor" or node.cutoff or node.freshness == "manual"):
            return False
        return any(Result.of(result).names_code for result in source.table.results if result)

    def _variable(self, name: str) -> str:
        value = self._project.environ.get(name)
        return digest_of(name, repr(self._dotenv.get(name) if value is None else value))

    @cached_property
    def _dotenv(self) -> Mapping[str, str | None]:
        path = os.path.join(self._project.root, ".env")
        if not os.path.isfile(path):
            return {}
        from dotenv import dotenv_values

        try:
            return dotenv_values(path, encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise UsageError(f".env can't be read: {error}", "Save it as UTF-8, and make it readable.") from None


def named_edges(node: Node) -> list[tuple[str, Input]]:
    """In an order and under names that no file's move changes."""
    if len(node.inputs) == 1:
        return [(node.inputs[0].param or "0", node.inputs[0])]
    unfilled = [edge for edge in node.inputs if not edge.param]
    return sorted((edge.param or str(unfilled.index(edge)), edge) for edge in node.inputs)


def rows_of(node: Node, keys: Keys, source: Served) -> Sequence[int]:
    """For each key of a node, the row of an input of mode "key" that it receives."""
    rows = keys.rows_in(source.keys)
    if isinstance(rows, range):
        return rows
    if None in rows:
        raise UsageError(
            f"{node.place}: '{node.name}' has the key {keys.labels[rows.index(None)]}, which one of its inputs lacks.",
            "Give both the same keys, with partitions_from, or take the input with collect().",
        )
    return [row or 0 for row in rows]


def trace_id(trace: Trace) -> str:
    return digest(pack(trace)) if trace else ""


def run_hash(lookup: str, trace: Trace) -> str:
    reads = tuple(touch for touch in trace if touch.kind not in ("wrote", "changed"))
    return digest_of(lookup, trace_id(reads)) if reads else lookup


def token(identity: str, trace: Trace) -> str:
    """`identity` stands for the value. The files that the step left behind are part of its result too."""
    return digest_of(identity, trace_id(tuple(touch for touch in trace if touch.kind == "wrote")) if trace else "")


def changed_in_place(trace: Trace) -> bool:
    return any(touch.kind == "changed" for touch in trace)
