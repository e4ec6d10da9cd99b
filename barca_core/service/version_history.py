"""A node's stored results over time, and what a reference to some of them means."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from barca_core.cache.goal import Goal
from barca_core.metadata.servings import ServingIndex
from barca_core.metadata.tags import Tag
from barca_core.model.errors import InfraError, NotFound, UsageError, did_you_mean
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.model.servings import Provenance, ResultName, Serving
from barca_core.model.tuples import NamedTuple
from barca_core.scheduler.forecast import Outlook, forecast
from barca_core.service.reports import partition_keys
from barca_core.service.requests import selection_of
from barca_core.service.session import Session
from barca_core.service.status import last_results

Partition = Sequence[str] | Mapping[str, Any]
# The fewest characters of a run's id or a run hash that count as one.
_SHORTEST = 4


class Version(NamedTuple):
    """One stored result of one key of a node."""

    label: str
    packed: bytes
    result: Result
    origin: Provenance


# By label.
Versions = dict[str, Version]


def find_asset(session: Session, name: str) -> Node:
    return session.graph.find_one(name, lambda node: node.traits.cached and not (node.tag_of or node.checked), "asset")


class VersionHistory:
    """The versions of one asset, for the keys that `partition` leaves. Nothing here runs a step."""

    def __init__(self, session: Session, name: str, partition: Partition = ()) -> None:
        node = self.node = find_asset(session, name)
        if node.tag_of or not node.traits.cached:
            what = "a tagged input" if node.tag_of else f"a {node.kind}"
            raise UsageError(f"'{name}' is {what}, and only assets have versions.", "`barca history` lists past runs.")
        self.session = session
        self._selection = selection_of(partition, [node])
        self.run_context = session.run_context(Goal([node.id], surveys=True))
        self.plan = self.run_context.plan
        self.index = ServingIndex(self.plan.metadata.database, self.plan.metadata.former_ids)
        self._sheets: dict[str, dict[str, ResultName]] = {}

    @cached_property
    def tags(self) -> dict[str, Tag]:
        """By name, with the deleted ones."""
        if remote := self.run_context.resources.remote:
            from barca_core.remote.tags import pull_tags

            pull_tags(remote, self.plan.tags, self.node.id)
        return self.plan.tags.of(self.node.id)

    @cached_property
    def outlook(self) -> Outlook:
        return forecast(self.plan, self.run_context.cone, past_mistakes=True)[self.node.id]

    @cached_property
    def current(self) -> Versions:
        """What a plain `get` would serve or, for a stale key, what one last did."""
        table, decision = last_results(self.plan, self.outlook), self.outlook.decision
        hashed = decision.hash_inputs if decision else None
        today = Provenance(self.node.definition, hashed.variables if hashed else {}, hashed.inputs if hashed else {})
        rows = [(label, packed) for label, packed in zip(table.labels, table.results, strict=True) if packed]
        return {label: self._version(label, packed, today) for label, packed in rows if self._is_selected(label)}

    def all(self) -> list[Version]:
        """Newest first."""
        named = {(label, name) for label, name in self._origins if self._is_selected(label)}
        stored = self.index.results({name for _, name in named})
        found = [self._version(label, stored[name]) for label, name in named if name in stored]
        found += [*self.current.values(), *(each for name in self.tags for each in self.tagged(name).values())]
        distinct = {identity(each): each for each in found}.values()
        return sorted(distinct, key=lambda each: (each.result.at, each.origin.started, each.label), reverse=True)

    def tagged(self, name: str) -> Versions:
        tag = self.tags[name]
        rows = [(label, packed) for label, packed in tag.results.items() if self._is_selected(label)]
        return {label: self._version(label, packed, tag.origin) for label, packed in rows}

    def at(self, ref: str | None) -> Versions:
        """Those that a tag, a run's id or a run hash names, or with None the current ones. Never empty."""
        if found := self.current if ref is None else self._named(ref):
            return found
        name, keys = self.node.name, " for these keys" * bool(self._selection)
        if ref is None:
            raise NotFound(f"'{name}' has no result{keys} yet.", f"Run: barca get {name}")
        raise NotFound(f"'{ref}' names no result of '{name}'{keys}.", f"`barca versions {name}` lists them.")

    def previous(self) -> Versions:
        """For each key that has had another result, the one that was served before the current one."""
        current, found = self.at(None), dict[str, ResultName]()
        names = {label: ResultName.of(each.result) for label, each in current.items()}
        newest_first = sorted(self._servings, key=lambda each: each.last, reverse=True)
        for sheet in dict.fromkeys(sheet for serving in newest_first for sheet in serving.sheets):
            for label, name in self.sheet(sheet).items():
                if name != names.get(label, name):
                    found.setdefault(label, name)
        if not found:
            raise NotFound(f"'{self.node.name}' has had only one version.", "There is nothing to compare it with yet.")
        return current | self._stored(found, "The version before the current one")

    def whole(self, versions: Versions) -> Versions:
        """With their artifacts here and intact. A tag has a copy of its own, and either may stand in for the other."""
        self.plan.artifacts.fetch(each.packed for each in versions.values())
        return {label: self._intact_copy(each) for label, each in versions.items()}

    def _intact_copy(self, version: Version) -> Version:
        if self.plan.artifacts.is_intact_here(version.result):
            return version
        name = ResultName.of(version.result)
        tagged = [packed for tag in self.tags.values() if (packed := tag.results.get(version.label))]
        for packed in (*self.index.results({name}).values(), *tagged):
            result = Result.of(packed)
            if ResultName.of(result) == name and self.plan.artifacts.is_intact_here(result):
                return version._replace(packed=packed, result=result)
        raise InfraError(
            f"The version {version.result.run_hash[:12]} of '{self.node.name}' was evicted, or is damaged.", _KEEP
        )

    def _named(self, ref: str) -> Versions:
        if ref in self.tags and self.tags[ref].results:
            return self.tagged(ref)
        history, long_enough = self.plan.metadata.history, len(ref) >= _SHORTEST
        runs = history.ids_starting(ref) if long_enough else []
        hashed = [each for each in self.all() if long_enough and each.result.run_hash.startswith(ref)]
        if len(runs) + len({each.result.run_hash for each in hashed}) > 1:
            raise UsageError(f"'{ref}' is the start of several runs or run hashes.", "Give more of it.")
        if hashed:
            # A refresh keeps the run hash, so a tag may hold an older result under it.
            return {hashed[0].label: hashed[0]}
        marks = self.index.marks(runs[0]) if runs else {}
        marked = marks.get(self.node.id)
        # The node may have had another id then, and a version outlives its run's place in history.
        former = {mark for node_id, mark in marks.items() if node_id not in self.plan.graph.nodes}
        for serving in self._servings:
            if serving.mark == marked if marked else serving.mark in former or (ref and serving.origin.run_id == ref):
                return self._stored(self._rows(serving), f"What run {ref} served")
        if marked:
            raise self._gone(f"What run {ref} served")
        listing = f"`barca versions {self.node.name}` lists its versions."
        if runs:
            raise NotFound(f"Run {runs[0]} has no record of serving '{self.node.name}'.", listing)
        known = [name for name, tag in self.tags.items() if tag.results]
        raise NotFound(f"'{ref}' is no run, tag or run hash of '{self.node.name}'.", did_you_mean(ref, known, listing))

    def _stored(self, names: Mapping[str, ResultName], what: str) -> Versions:
        names = {label: name for label, name in names.items() if self._is_selected(label)}
        stored = self.index.results(set(names.values()))
        for tag in self.tags.values():
            stored |= {ResultName.of(Result.of(packed)): packed for packed in tag.results.values()}
        if not stored.keys() >= set(names.values()):
            raise self._gone(what)
        return {label: self._version(label, stored[name]) for label, name in names.items()}

    def _gone(self, what: str) -> InfraError:
        return InfraError(f"{what} of '{self.node.name}' was evicted, or replaced by a refresh.", _KEEP)

    def _version(self, label: str, packed: bytes, otherwise: Provenance | None = None) -> Version:
        result = Result.of(packed)
        origin = self._origins.get((label, ResultName.of(result)), otherwise)
        assert origin
        return Version(label, packed, result, origin)

    @cached_property
    def _servings(self) -> list[Serving]:
        return self.index.of(self.node.id)

    @cached_property
    def _origins(self) -> dict[tuple[str, ResultName], Provenance]:
        """That of the first serving to hold each result."""
        first = {sheet: each.origin for each in reversed(self._servings) for sheet in each.sheets}
        ordered = sorted(first.items(), key=lambda item: item[1].started, reverse=True)
        return {row: origin for sheet, origin in ordered for row in self.sheet(sheet).items()}

    def sheet(self, name: str) -> dict[str, ResultName]:
        if name not in self._sheets:
            self._sheets[name] = self.index.rows(name)
        return self._sheets[name]

    def _rows(self, serving: Serving) -> dict[str, ResultName]:
        return {label: name for sheet in serving.sheets for label, name in self.sheet(sheet).items()}

    def _is_selected(self, label: str) -> bool:
        if not self._selection:
            return True
        keys = partition_keys(self.node, label)
        return label in self._selected_today or all(keys[name] in texts for name, texts in self._selection.items())

    @cached_property
    def _selected_today(self) -> set[str]:
        """Periods may be chosen by a range, which only the node's present keys give a meaning."""
        if not self.node.time_dimension:
            return set()
        run_context = self.session.run_context(Goal([self.node.id], selection=self._selection))
        decision = forecast(run_context.plan, run_context.cone, past_mistakes=True)[self.node.id].decision
        if not decision:
            return set()
        keys = decision.served.keys
        return {keys.labels[row] for row in keys.rows_within(run_context.plan.demand.asked(self.node))}


_KEEP = "`barca tag` keeps a result for good, and `[cache] max_size` sets the cache's limit."


def identity(version: Version) -> tuple[str, ResultName]:
    """The same for a result and for a tag's copy of it."""
    return version.label, ResultName.of(version.result)
