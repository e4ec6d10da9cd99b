"""What goes into each hash.

scope      the definition, the declared variables and the inputs that all keys share
cache key     the scope, a key and that key's inputs: all that is known before the step runs
run hash   the cache key, and what the step was seen to read
data version      what a consumer hashes of a result
signature  one digest that settles the cache keys of all of a node's keys
"""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from barca_core.cache.keys import Keys
from barca_core.cache.node_results import NodeResults
from barca_core.cache.partitions import PartitionResolver
from barca_core.model.digests import digest, digest_of, digests_of
from barca_core.model.errors import UsageError
from barca_core.model.nodes import Input, Node
from barca_core.model.packing import pack
from barca_core.model.results import Result, Trace
from barca_core.project.project import Project


class HashInputs(NamedTuple):
    variables: dict[str, str]
    # By the name of the edge, "" for an input that lacks a result.
    inputs: dict[str, str]
    # Both are "" if something that they cover lacks a result.
    scope: str
    signature: str


class Hasher:
    def __init__(self, project: Project, nodes: Mapping[str, Node], partitions: PartitionResolver) -> None:
        self._project = project
        self._nodes = nodes
        self._partitions = partitions

    def hash_inputs(self, node: Node, keys: Keys, served: Mapping[str, NodeResults]) -> HashInputs:
        variables = {name: self._variable(name) for name in sorted(node.env)} if node.env else {}
        inputs = {}
        shared = [node.definition, *variables.values()]
        by_key = [keys.digest]
        for name, edge in named_edges(node):
            source = served.get(edge.node)
            data_version = inputs[name] = source.data_version if source else ""
            shared += (name, edge.mode, edge.reader or "-")
            if edge.mode in ("whole", "collect"):
                shared.append(data_version)
            else:
                by_key += (data_version, source.keys.digest or "-") if source else ("",)
            if source and (edge.loaded or edge.mode == "item") and self._hides_code(edge.node, source):
                shared.append(self._nodes[edge.node].classes)
                # So that the reason for a rerun names this input.
                inputs[name] = data_version and digest_of(data_version, shared[-1])
        scope = digest_of(*shared) if all(shared) else ""
        signature = digest_of(scope, *by_key) if scope and all(by_key[1:]) else ""
        return HashInputs(variables, inputs, scope, signature)

    def cache_keys(self, node: Node, keys: Keys, scope: str, served: Mapping[str, NodeResults]) -> list[str]:
        """One for each key, or "" where an input lacks a result."""
        if not node.dimensions:
            return [scope]
        if not scope or not all(edge.node in served for edge in node.inputs):
            return [""] * len(keys.labels)
        columns: list[Sequence[str]] = []
        for _, edge in named_edges(node):
            source = served[edge.node]
            if edge.mode == "key":
                data_versions = source.table.data_versions
                columns.append(
                    data_versions
                    if source.keys is keys
                    else [data_versions[row] for row in rows_of(node, keys, source)]
                )
            elif edge.mode == "item":
                columns += self._versions(node, edge, keys, source)
        cache_keys = digests_of(zip(repeat(scope), *columns, keys.marks))
        for column in columns:
            if not all(column):
                cache_keys = [
                    data_version and cache_key for data_version, cache_key in zip(column, cache_keys, strict=True)
                ]
        return cache_keys

    def _versions(self, node: Node, edge: Input, keys: Keys, source: NodeResults) -> list[Sequence[str]]:
        listing = self._partitions.listing(edge.node, source)
        if listing.versions is None:
            if edge.param in node.required:
                raise UsageError(
                    f"{node.place}: nothing fills the parameter '{edge.param}' of '{node.name}': "
                    "partitions_from passes no value when its source returns a list.",
                    "Remove the parameter, name the source in inputs=, or return a dict from the source.",
                )
            return []
        if not listing.versions:
            return [[source.data_version] * len(keys.rows)]
        versions = dict(zip(listing.keys, listing.versions, strict=True))
        places = [place for place, dimension in enumerate(node.dimensions) if dimension.origin == edge.node]
        return [[versions[key[place]] for key in keys.rows] for place in places]

    def _hides_code(self, node_id: str, source: NodeResults) -> bool:
        """Whether the value's classes can change while its data version stays, so a consumer must hash them."""
        node = self._nodes[node_id]
        if not node.classes or not (node.traits.observes or node.cutoff or node.freshness == "manual"):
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


def rows_of(node: Node, keys: Keys, source: NodeResults) -> Sequence[int]:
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


def run_hash(cache_key: str, trace: Trace) -> str:
    reads = tuple(access for access in trace if access.kind not in ("wrote", "changed"))
    return digest_of(cache_key, trace_id(reads)) if reads else cache_key


def data_version(identity: str, trace: Trace) -> str:
    """`identity` stands for the value. The files that the step left behind are part of its result too."""
    return digest_of(identity, trace_id(tuple(access for access in trace if access.kind == "wrote")) if trace else "")


def changed_in_place(trace: Trace) -> bool:
    return any(access.kind == "changed" for access in trace)
