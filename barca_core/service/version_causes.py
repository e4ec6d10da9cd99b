"""What differs in the making of two versions: code, parameters, files, variables and inputs."""

from collections.abc import Iterator, Sequence
from typing import Any

from barca_core.cache.changes import Change, changes
from barca_core.model.nodes import Part
from barca_core.model.params import describe_change, states_in
from barca_core.model.results import AccessKind, Trace
from barca_core.service.lineage import Lineage
from barca_core.service.version_history import Version, VersionHistory, identity
from barca_core.service.why import change_entry

# The older and the newer version of each key.
Pairs = Sequence[tuple[Version, Version]]


def causes(history: VersionHistory, pairs: Pairs) -> list[str]:
    found = list(map(str, _changes(history, pairs)))
    lineage = Lineage(history)
    for old, new in pairs:
        if identity(old) != identity(new):
            own = [*_declared(old, new), *_reads(history, old, new), *_upstream(lineage, old, new)]
            if old.origin.definition != new.origin.definition:
                own += [] if found else [f"the code that {history.node.name} reaches changed"]
            elif not own:
                own = ["it was computed again" if old.result.cache_key == new.result.cache_key else "an input changed"]
            found += own
    return list(dict.fromkeys(found))


def code_changes(history: VersionHistory, pairs: Pairs) -> list[dict[str, Any]]:
    return [change_entry(change, "old", "new") for change in _changes(history, pairs)]


def _changes(history: VersionHistory, pairs: Pairs) -> list[Change]:
    def part_of(digest: str) -> Part | None:
        try:
            return history.plan.metadata.parts.get(digest) or history.plan.graph.part(digest)
        except KeyError:
            return None

    definitions = dict.fromkeys((old.origin.definition, new.origin.definition) for old, new in pairs)
    known = [pair for pair in definitions if all(map(part_of, pair))]
    return list(dict.fromkeys(each for old, new in known for each in changes(old, new, part_of, part_of)))


def _declared(old: Version, new: Version) -> Iterator[str]:
    if old.label != new.label:
        yield f"key {old.label} → {new.label}"
    if old.result.cache_key == new.result.cache_key:
        return
    for title, before, after in (
        ("", old.origin.variables, new.origin.variables),
        ("input ", old.origin.inputs, new.origin.inputs),
    ):
        yield from (f"{title}{name} changed" for name in before | after if before.get(name) != after.get(name))


def _upstream(lineage: Lineage, old: Version, new: Version) -> Iterator[str]:
    """The parameters behind a changed input."""
    if old.result.cache_key != new.result.cache_key:
        before, after = (states_in(lineage.reads_above(each.origin)) for each in (old, new))
        for name, state in after.items():
            if before.get(name, state) != state:
                yield f"{describe_change(name, before[name], state)}, upstream"


def _states(trace: Trace) -> dict[tuple[str, str], str]:
    """A parameter counts once, as the value that the step saw, whether or not that was its default."""
    params = {(AccessKind.PARAM, name): state for name, state in states_in(trace).items()}
    skipped = {AccessKind.WROTE, *AccessKind.PARAMS}
    return {(kind, name): state for kind, name, state in trace if kind not in skipped} | params


def _reads(history: VersionHistory, old: Version, new: Version) -> Iterator[str]:
    traces = [history.plan.metadata.reads.trace(each.result.trace) for each in (old, new)]
    before, after = map(_states, traces)
    for kind, name in before | after:
        was, now = before.get((kind, name)), after.get((kind, name))
        if was == now:
            continue
        if was is None or now is None:
            yield f"{name} is {'now' if was is None else 'no longer'} read"
        elif kind == AccessKind.PARAM:
            yield describe_change(name, was, now)
        else:
            yield f"{name} changed"
