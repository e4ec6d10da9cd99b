"""`versions`, and `get` and `why` with `--at`."""

import time
from collections import defaultdict
from collections.abc import Sequence
from math import isfinite
from typing import Any

from barca_core.model.errors import BarcaError, UsageError
from barca_core.model.params import params_in
from barca_core.model.results import Artifact, Result
from barca_core.model.serializing import ARCHIVE
from barca_core.model.walking import reachable
from barca_core.project.git import committed_digests
from barca_core.service.lineage import Lineage
from barca_core.service.listing import page
from barca_core.service.outputs import Show
from barca_core.service.requests import Request, target_names
from barca_core.service.session import Session
from barca_core.service.units import timestamp
from barca_core.service.version_causes import causes, code_changes
from barca_core.service.version_history import Partition, Version, VersionHistory, identity
from barca_core.service.why import covers
from barca_core.values.formats import holds_json

# Only so small a value is opened for its numbers.
_METRIC_BYTES = 20_000
_MOST_METRICS = 50
_MOST_VERSIONS = 1000


def versions(session: Session, name: str, partition: Partition = (), limit: int | None = None) -> dict[str, Any]:
    history = VersionHistory(session, name, partition)
    found = history.all()
    entries = version_entries(history, found[:limit])
    return {"id": history.node.id, **page("versions", entries, len(found)), "warnings": session.warnings}


def version_entries(history: VersionHistory, found: Sequence[Version]) -> list[dict[str, Any]]:
    current, tags = set(map(identity, history.current.values())), defaultdict(list)
    for name in sorted(history.tags):
        for each in history.tagged(name).values():
            tags[identity(each)].append(name)
    accepted = history.index.accepted(each.result for each in found)
    files = {(each.origin.commit, path) for each in found for path in each.origin.sources}
    committed = committed_digests(history.session.project.root, files) if files else {}
    lineage = Lineage(history)

    def entry(version: Version, metrics: dict[str, Any]) -> dict[str, Any]:
        result, origin = version.result, version.origin
        # A run may be the first here to serve what another machine computed.
        commit = origin.commit if result.at >= origin.started else ""
        same = [committed.get((commit, path)) == each for path, each in origin.sources.items()]
        return {
            "run_hash": result.run_hash,
            "run_id": origin.run_id or None,
            "key": version.label or None,
            "created_at": timestamp(result.at) if result.at else None,
            "current": identity(version) in current,
            "git_commit": commit or None,
            "git_dirty": not all(same) if (commit, "") in committed else None,
            "params": params_in(history.plan.metadata.reads.trace(result.trace)),
            "upstream_params": params_in(lineage.reads_above(origin)),
            "tags": tags[identity(version)],
            "metrics": metrics,
            "size_bytes": result.size,
            "accepted_from": accepted[result.run_hash][1] if result.run_hash in accepted else None,
        }

    return list(map(entry, found, _metrics(history, found)))


def _metrics(history: VersionHistory, found: Sequence[Version]) -> list[dict[str, Any]]:
    """Only JSON is read here. A worker opens the rest, such as a dict of numpy's numbers."""
    run_context, values = history.run_context, dict[bytes, Any]()
    small = [each for each in found if each.result.size <= _METRIC_BYTES and _may_hold_numbers(each.result)]
    history.plan.artifacts.fetch(each.packed for each in small)
    small = [each for each in small if history.plan.artifacts.is_intact_here(each.result)]
    for is_json in (True, False):
        wanted = [each.packed for each in small if holds_json(run_context.resources.registry, each.result) == is_json]
        try:
            values.update(zip(wanted, run_context.read_json(wanted), strict=True))
        except BarcaError as error:
            message = f"some versions can't be opened for their metrics: {error.message}"
            history.session.warnings.append({"kind": "unreadable_version", "node": history.node.id, "message": message})
    for each in found:
        if each.result.format == ARCHIVE:
            from barca_core.service.result_files import value_beside_files

            values[each.packed] = value_beside_files(run_context, each.result)
    return [_numbers(each.result, values.get(each.packed)) for each in found]


def _may_hold_numbers(result: Result) -> bool:
    kind = result.shape.get("type", "")
    return not result.names_code and (kind == "dict" or kind.rpartition(".")[2].startswith(("int", "float")))


def _numbers(result: Result, value: Any) -> dict[str, Any]:
    if result.shape.get("type") == "table":
        return {"rows": result.shape.get("rows")}
    named = value if type(value) is dict else {"value": value}
    numbers = {
        name: each for name, each in named.items() if type(each) is int or (type(each) is float and isfinite(each))
    }
    return numbers if len(named) <= _MOST_METRICS else {}


def get_at(session: Session, request: Request, ref: str, show: Show) -> dict[str, Any]:
    """A report like that of a run, for results that are only looked up."""
    started = time.time()
    if request.command != "get" or not request.targets:
        raise UsageError("--at needs the name of an asset.", "Run: barca get ASSET --at REF")
    if request.refresh or request.refresh_all or request.sinks or request.limit or request.batch or request.params:
        raise UsageError(
            "--at runs nothing, so it takes no --refresh, --set, --sinks, --limit or --batch.", "Drop one of them."
        )
    session.set_clock(request.as_of)
    outputs, steps, names = {}, [], target_names(request, session.graph)
    for name in names:
        history = VersionHistory(session, name, request.partition)
        found = history.whole(history.at(ref))
        shown = dict(zip(found, show(history.run_context, [each.packed for each in found.values()]), strict=True))
        outputs[name] = {"status": "success", "final_output": shown.get("", shown)}
        step = {"id": history.node.id, "kind": history.node.kind, "status": "cached"}
        steps.append(step | {"run_hash": found[""].result.run_hash} if "" in found else step)
    return {
        "run_id": None,
        "at": ref,
        "status": "success",
        "elapsed_seconds": round(time.time() - started, 6),
        "steps_executed": 0,
        "steps": steps,
        "warnings": session.warnings,
        **({"targets": outputs} if len(names) > 1 or names != list(request.targets) else outputs[names[0]]),
    }


def artifacts_at(session: Session, request: Request, ref: str) -> list[Artifact]:
    """Those behind the `final_output` of `get_at`."""
    shown: list[bytes] = []

    def show(_: object, results: Sequence[bytes]) -> list[Any]:
        shown.extend(results)
        return list(results)

    get_at(session, request, ref, show)
    return [Result.of(packed).artifact for packed in shown]


def why_at(session: Session, name: str, ref: str) -> dict[str, Any]:
    """What some versions were computed from, and how the current one differs."""
    history = VersionHistory(session, name)
    found, parts = history.at(ref), history.plan.metadata.parts
    pairs = [(each, history.current[label]) for label, each in found.items() if label in history.current]
    definitions = {each.origin.definition for each in found.values()}
    digests = reachable(definitions, lambda digest: part.children if (part := parts.get(digest)) else ())
    covered = list(filter(None, map(parts.get, digests)))
    traces = {each.result.trace for each in found.values()}
    inputs = [{"id": name} for name in sorted({name for each in found.values() for name in each.origin.inputs})]
    variables = {name for each in found.values() for name in each.origin.variables}
    return {
        "id": history.node.id,
        "name": history.node.name,
        "kind": history.node.kind,
        "at": ref,
        "versions": version_entries(history, list(found.values())[:_MOST_VERSIONS]),
        "since": causes(history, pairs),
        "changes": code_changes(history, pairs),
        "covers": covers(history.plan, history.node, covered, traces, inputs, variables),
        "warnings": session.warnings,
    }
