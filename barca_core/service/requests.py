"""A `get` or a `run` as the user put it, and its resolution against the graph."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from barca_core.cache.demand import narrowed_collect
from barca_core.cache.goal import Goal
from barca_core.cache.partitions import Selection
from barca_core.graph.graph import Graph
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.nodes import Node, is_selector
from barca_core.model.tuples import NamedTuple
from barca_core.model.walking import reachable
from barca_core.service.session import Session

_BATCH_WORDS: dict[str, int | str] = {"none": 1, "all": "all"}


class Request(NamedTuple):
    """What a caller asks of `execute`, in the user's own words."""

    # A "tick" has one target, the scheduled node.
    command: Literal["get", "run", "tick"]
    targets: Sequence[str] = ()
    refresh: Sequence[str] = ()
    refresh_all: bool = False
    cascade: bool = True
    # Texts as for `--partition`, or one mapping of dimension to a key or a list of keys.
    partition: Sequence[str] | Mapping[str, Any] = ()
    # Texts as for `--batch`.
    batch: Sequence[str] = ()
    # What `final_output` holds. By default, pointers for `get` and values for `run`.
    output: Literal["path", "value"] | None = None
    # Whether to list every key however many there are.
    every_key: bool = False
    fail_fast: bool = False
    triggered_by: str = "manual"
    run_id: str | None = None
    # As for `--limit` and `--as-of`.
    limit: int | None = None
    as_of: str | None = None
    # True writes even the sinks that would be left alone, and False writes none.
    sinks: bool | None = None
    # False for `--no-checks`.
    checks: bool = True
    # Texts as for `--set`, or values in plain form by dotted name.
    params: Sequence[str] | Mapping[str, Any] = ()
    # For `barca.inputs`: the target does not run, and its arguments take the place of its value.
    inputs_only: bool = False


def resolve(request: Request, session: Session) -> Goal:
    """It also gives the session the request's clock and parameters."""
    graph = session.graph
    session.set_clock(request.as_of)
    session.overrides = request.params
    if request.limit is not None and request.limit < 1:
        raise UsageError(f"--limit: {request.limit} is not valid.", "Give a whole number, 1 or more.")
    targets = _targets(request, graph)
    below = _always_below(targets[0], graph) if request.command == "tick" else []
    ids = [node.id for node in targets + below]
    checked = [above for node in targets for above in node.upstream] if request.inputs_only else ids
    checks = graph.checks_for(checked) if request.checks else ()
    cone = graph.cone([*ids, *checks])
    formats = session.host.registry.names("serializer")
    for node in cone:
        if node.unfilled:
            raise UsageError(
                f"{node.place}: nothing fills the parameter '{node.unfilled[0]}' of task '{node.name}'.",
                f"Run a task that passes it, as in parallel(partial({node.function}, ...)), "
                "or fill it with inputs= or a default.",
            )
        for name in (node.serializer, *[sink.serializer for sink in node.sinks]):
            if name and name not in formats:
                remedy = did_you_mean(name, formats, f"The serializers are: {', '.join(formats)}.")
                raise UsageError(f"{node.place}: there is no serializer '{name}'.", remedy)
    goal = Goal(
        ids,
        _refreshed(request, graph, cone),
        request.cascade,
        selection_of(request.partition, cone),
        _batches(request.batch, graph, cone),
        tick=request.command == "tick",
        conditional={node.id for node in below if node.traits.acts},
        limit=request.limit,
        sinks=request.sinks,
        checks=checks,
        runs_checks=request.checks,
        inputs_only=request.inputs_only,
    )
    if request.inputs_only and (len(targets) > 1 or (targets[0].dimensions and not goal.selection)):
        raise UsageError("barca.inputs gives the arguments of one step.", "Name one node, and its key with partition=.")
    if goal.selection and request.targets:
        _refuse_fan_in(graph.cone(ids), graph, goal.selection)
    return goal


def target_names(request: Request, graph: Graph) -> Sequence[str]:
    """With selectors expanded. What one selects can't be told while a file has a mistake."""
    if graph.problems and any(is_selector(name) and name not in graph.nodes for name in request.targets):
        raise graph.problems[0].error()
    what = "task" if request.command == "run" else "asset or sensor"
    names = graph.expand(request.targets, lambda node: request.command in (node.traits.command, "tick"), what)
    return list(dict.fromkeys(names))


def command_of(request: Request, graph: Graph) -> str:
    """As history shows it."""
    if request.command != "tick":
        return request.command
    return graph.find(request.targets[0]).traits.command


def every_node(graph: Graph) -> list[Node]:
    """The nodes of the named files. A command with no target needs all of those to be sound."""
    if graph.problems and (problem := graph.first_obstacle()):
        raise problem.error()
    return [graph.nodes[node_id] for node_id in graph.chosen]


def _targets(request: Request, graph: Graph) -> list[Node]:
    if not request.targets:
        nodes = every_node(graph)
        tasks = [node.name for node in nodes if node.traits.acts]
        if request.command == "run":
            known = f"The tasks are: {', '.join(tasks[:20])}." if tasks else "There are no tasks; try `barca get`."
            raise UsageError("`barca run` needs a task: barca run TASK [FILES]", known)
        if not nodes:
            raise UsageError(
                "No assets, sensors or tasks were found.",
                "Decorate a function with @asset in a file that imports barca. `barca docs discovery` says where "
                "barca looks.",
            )
        # A check comes with its asset.
        chosen = set(graph.chosen)
        return [node for node in nodes if not node.traits.acts and node.checked not in chosen and not node.tag_of]
    names = target_names(request, graph)
    nodes = list({node.id: node for node in map(graph.find, names)}.values())
    for name, node in zip(names, map(graph.find, names), strict=True):
        right = node.traits.command
        if request.command not in (right, "tick") and not request.inputs_only:
            kind = f"a{'n' * node.kind.startswith('a')} {node.kind}"
            raise UsageError(
                f"{node.place}: '{name}' is {kind}, not for `barca {request.command}`.", f"Run: barca {right} {name}"
            )
    return nodes


def _always_below(scheduled: Node, graph: Graph) -> list[Node]:
    """Without those that need a file with a mistake, which must not stop the rest."""
    below: dict[str, list[str]] = {}
    for node in graph.sound():
        for above in node.upstream if node.freshness == "always" and not node.checked else ():
            below.setdefault(above, []).append(node.id)
    found = reachable(below.get(scheduled.id, ()), lambda node_id: below.get(node_id, ()))
    return [node for node in graph.nodes.values() if node.id in found]


def _refreshed(request: Request, graph: Graph, cone: list[Node]) -> set[str]:
    if not (request.cascade or request.refresh or request.refresh_all):
        raise UsageError("--no-cascade only has a meaning with --refresh.", "Add --refresh NAME, or drop --no-cascade.")
    assets = {node.id: node.name for node in cone if node.traits.cached and not node.tag_of}
    refreshed = set(assets) if request.refresh_all else set()
    # A name that several nodes share will do if only one of them is above the target.
    by_name: dict[str, str | None] = {}
    for node_id, name in assets.items() if request.refresh else ():
        by_name[name] = None if name in by_name else node_id
    for name in graph.expand(request.refresh, lambda node: node.id in assets, "asset that the target depends on"):
        node = graph.find(by_name.get(name) or name)
        if node.id not in assets:
            why = "the target does not depend on it" if node.traits.cached else f"a {node.kind} is never cached"
            known = ", ".join(list(assets.values())[:20]) or "none"
            raise UsageError(f"--refresh: '{name}' can't be refreshed, since {why}.", f"Assets that can: {known}.")
        refreshed.add(node.id)
    return refreshed


def selection_of(given: Sequence[str] | Mapping[str, Any], cone: list[Node]) -> Selection:
    selection: dict[str, list[str]] = {}
    for part in [given] if isinstance(given, Mapping) else map(_parsed_partition, given):
        for name, keys in part.items():
            texts = [str(key) for key in keys] if isinstance(keys, list | set | range) else [str(keys)]
            if not texts:
                raise UsageError(f"--partition: no key is given for '{name}'.", f"Name one or more: {name}=a,b")
            selection.setdefault(name, []).extend(texts)
    for name in selection:
        if name not in (names := sorted({dimension.name for node in cone for dimension in node.dimensions})):
            known = f"The dimensions are: {', '.join(names)}." if names else "Nothing here is partitioned."
            raise UsageError(f"--partition: there is no dimension '{name}'.", did_you_mean(name, names, known))
    return selection


def _parsed_partition(text: str) -> Mapping[str, Any]:
    remedy = 'Write region=emea,apac, or JSON for keys with commas: \'{"region": ["a,b"]}\''
    if text.lstrip().startswith("{"):
        try:
            return dict(json.loads(text))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"--partition: the JSON is not valid: {error}", remedy) from None
    if "=" not in text.partition(",")[0]:
        raise UsageError(f"--partition: '{text}' does not name a dimension.", remedy)
    parsed: dict[str, list[str]] = {}
    keys: list[str] = []
    for piece in text.split(","):
        name, equals, key = piece.partition("=")
        # A label of several dimensions, "region=a,year=2024", is accepted as it is printed.
        if equals and (name.strip().isidentifier() or not parsed):
            keys = parsed.setdefault(name.strip(), [])
            keys.append(key)
        else:
            keys.append(piece)
    return parsed


def _batches(given: Sequence[str], graph: Graph, cone: list[Node]) -> dict[str, int | str]:
    sizes: dict[str, int | str] = {}
    for text in sorted(given, key=lambda text: "=" in text):
        name, _, size = text.rpartition("=")
        if size not in _BATCH_WORDS and not (size.isdecimal() and len(size) < 10 and int(size)):
            raise UsageError(f"--batch: '{size}' is not a size.", "Write [NODE=]none, all or a number, 1 or more.")
        nodes = [graph.find(name)] if name else cone
        if name and nodes[0].batch is None:
            raise UsageError(
                f"{nodes[0].place}: --batch names '{name}', whose function takes one key at a time.",
                "Declare batch= on it first. `barca docs partitions` shows how.",
            )
        chosen = _BATCH_WORDS.get(size) or int(size)
        sizes |= {node.id: chosen for node in nodes}
    return sizes


def _refuse_fan_in(cone: list[Node], graph: Graph, selection: Selection) -> None:
    for node in cone:
        if source := narrowed_collect(node, graph.nodes, selection):
            raise UsageError(
                f"--partition: '{node.name}' collects every key of '{source.name}', so it can't be narrowed.",
                f"Drop --partition, or ask for the keys themselves: barca get {source.name} --partition ...",
            )
