"""What goes into each hash.

scope         the definition, the declared variables and the inputs that all keys share
cache key     the scope, a key and that key's inputs: all that is known before the step runs
run hash      the cache key, and what the step was seen to read
data version  what a consumer hashes of a result
signature     one digest that settles the cache keys of all of a node's keys
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count, repeat
from operator import attrgetter

from barca_core.cache.keys import UNPARTITIONED, Keys
from barca_core.cache.mappings import MAPPINGS, InputMapping
from barca_core.cache.node_results import NodeResults
from barca_core.metadata.latest_results import ResultTable
from barca_core.model.digests import digest, digest_of, digests_of
from barca_core.model.nodes import Input, Node
from barca_core.model.packing import pack
from barca_core.model.results import AccessKind, Result, Trace
from barca_core.model.tuples import NamedTuple
from barca_core.project.credentials import read_dotenv, without_url_password
from barca_core.project.project import Project

_NOT_READS = frozenset((AccessKind.WROTE, AccessKind.CHANGED, AccessKind.RETURNED, AccessKind.TABLES))
_kind_of = attrgetter("kind")


class HashInputs(NamedTuple):
    """What a node's hashes are made of, apart from its definition and its keys."""

    variables: dict[str, str]
    # Data versions by the name of the edge, "" for an input that lacks a result.
    inputs: dict[str, str]
    # Both are "" if something that they cover lacks a result.
    scope: str
    signature: str


class Hasher:
    """Works out the hashes that all of a node's keys share."""

    def __init__(self, project: Project, nodes: Mapping[str, Node]) -> None:
        self._project = project
        self._nodes = nodes

    def hash_inputs(self, node: Node, keys: Keys, served: Mapping[str, NodeResults]) -> HashInputs:
        variables = {name: self._variable(name) for name in sorted(node.env)} if node.env else {}
        return _hash_inputs(node, keys, served, self._nodes, variables)

    def _variable(self, name: str) -> str:
        value = self._project.environ[name] if name in self._project.environ else self._dotenv.get(name)
        return digest_of(name, repr(value and without_url_password(value)))

    @cached_property
    def _dotenv(self) -> Mapping[str, str | None]:
        return read_dotenv(self._project.root)


def _hash_inputs(
    node: Node, keys: Keys, served: Mapping[str, NodeResults], nodes: Mapping[str, Node], variables: dict[str, str]
) -> HashInputs:
    inputs = {}
    # An edit is no reason for a task to act again on the periods that it has dealt with.
    shared = [node.id if node.resumes else node.definition, *variables.values()]
    by_key = [keys.digest]
    if keys.timeline:
        shared += [f"{edge.param} {edge.mode} {edge.reader}" for edge in node.previous]
        by_key.append(f"lookback {node.lookback}")
    for name, edge in named_edges(node):
        source, mapping = served.get(edge.node), MAPPINGS[edge.mode]
        version = inputs[name] = source.data_version if source else ""
        shared += (name, edge.mode, edge.reader or "-")
        if edge.given:
            # Which keys it selects shows in their versions, so only the form that they arrive in counts for all.
            selector = edge.selector
            shared.append(repr((selector.over, selector.keys, selector.as_table)))
            by_key.append(repr(selector))
        if mapping.hashed_by_key:
            by_key += (version, source.keys.digest or "-") if source else ("",)
        else:
            shared.append(version)
        above = nodes[edge.node]
        if above.classes and source and (edge.loaded or mapping.takes_entry) and _hides_code(above, source):
            shared.append(above.classes)
            # So that the reason for a rerun names this input.
            inputs[name] = version and digest_of(version, shared[-1])
    scope = digest_of(*shared) if all(shared) else ""
    signature = digest_of(scope, *by_key) if scope and all(by_key[1:]) else ""
    return HashInputs(variables, inputs, scope, signature)


def cache_key_below(node: Node, above: Node, data_version: str) -> str:
    """That of a node with no keys and no declared variables, given its only input."""
    served = {above.id: NodeResults(UNPARTITIONED, 1, data_version, ResultTable.blank([""]))}
    return _hash_inputs(node, UNPARTITIONED, served, {above.id: above}, {}).scope


def named_edges(node: Node) -> list[tuple[str, Input]]:
    """In an order and under names that no file's move changes."""
    if len(node.inputs) == 1:
        return [(node.inputs[0].param or "0", node.inputs[0])]
    unnamed = count()
    return sorted([(edge.param or str(next(unnamed)), edge) for edge in node.inputs])


def may_hide_code(node: Node) -> bool:
    """Whether its values' classes can change while their data versions stay, so that consumers must hash those."""
    return bool(node.classes) and (node.traits.observes or node.cutoff or node.freshness == "manual")


def _hides_code(node: Node, served: NodeResults) -> bool:
    return may_hide_code(node) and any(Result.of(result).names_code for result in served.table.results if result)


def cache_keys(scope: str, keys: Keys, mappings: Sequence[InputMapping], rows: Sequence[int]) -> list[str]:
    """One for each of these rows, or "" where an input lacks a result."""
    columns = [column for each in mappings if each.hashed_by_key for column in each.versions(rows)] if scope else []
    if not scope or not (keys.names or columns):
        return [scope] * len(rows)
    found = digests_of(zip(repeat(scope), *columns, map(keys.marks.__getitem__, rows)))
    for column in columns:
        if not all(column):
            found = [version and cache_key for version, cache_key in zip(column, found, strict=True)]
    return found


def trace_id(trace: Trace) -> str:
    return digest(pack(trace)) if trace else ""


def of_trace(cache_key: str, trace: Trace) -> tuple[str, str, str]:
    """Its id, the run hash, and the id of its part about files that the step left behind, for `data_version`."""
    whole, reads = trace_id(trace), tuple([access for access in trace if access.kind not in _NOT_READS])
    if len(reads) == len(trace):
        return whole, digest_of(cache_key, whole) if reads else cache_key, ""
    written = trace_id(tuple(access for access in trace if access.kind == AccessKind.WROTE))
    return whole, digest_of(cache_key, trace_id(reads)) if reads else cache_key, written


def data_version(identity: str, written: str) -> str:
    """`identity` stands for the value. The files that the step left behind are part of its result too."""
    return digest_of(identity, written)


def changed_in_place(trace: Trace) -> bool:
    return any(access.kind == AccessKind.CHANGED for access in trace)


def is_external(trace: Trace) -> bool:
    return not AccessKind.EXTERNALS.isdisjoint(map(_kind_of, trace))
