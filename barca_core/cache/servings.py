"""Keeps the record of what a run served, from which a node's versions are listed."""

import os
from contextlib import suppress
from functools import cached_property

from barca_core.cache.decision import Decision
from barca_core.cache.plan import Plan
from barca_core.metadata.history import Run
from barca_core.metadata.servings import ServingIndex
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Node
from barca_core.model.servings import Provenance, mark_of, own_cache_keys


class ServingRecorder:
    """Notes each asset's results as one run closes its decision."""

    def __init__(self, plan: Plan, run: Run) -> None:
        self._plan = plan
        self._run = run
        self._index = ServingIndex(plan.metadata.database)
        self._marks: dict[str, str] = {}
        self._sources: dict[str, dict[str, str]] = {}

    def note(self, decision: Decision) -> None:
        """Call it before the decision becomes the node's latest results."""
        node, served, hashed = decision.node, decision.served, decision.hash_inputs
        if not node.traits.cached or node.tag_of or not (served.data_version or any(served.table.results)):
            return
        version = served.data_version or digest_of(*served.table.data_versions)
        mark = self._marks[node.id] = mark_of(hashed.signature or served.keys.digest, version, decision.traces)
        if decision.unchanged:
            return
        metadata, table = self._plan.metadata, served.table
        latest = metadata.latest_results.all().get(node.id)
        if decision.held or decision.policy.pinned:
            table = table._replace(cache_keys=own_cache_keys(table.results))
        origin = Provenance(node.definition, hashed.variables, hashed.inputs, self._run.run_id, self._run.started)
        if decision.held and latest and not decision.todo:
            origin = origin._replace(definition=latest.definition, variables=latest.variables, inputs=latest.inputs)
        elif not latest or latest.definition != node.definition:
            metadata.parts.add(node.definition, self._plan.graph.part)
        if decision.todo and self._commit:
            origin = origin._replace(commit=self._commit, sources=self._sources_of(node))
        self._index.add(node.id, mark, served.data_version, origin, table)

    def finish(self) -> None:
        if self._marks:
            self._index.set_marks(self._run.run_id, self._marks)

    @cached_property
    def _commit(self) -> str:
        from barca_core.project.git import head_commit

        return head_commit(self._plan.project.root)

    def _sources_of(self, node: Node) -> dict[str, str]:
        from barca_core.project.git import source_digest

        if node.file not in self._sources:
            found = {each.path: each.source for each in self._plan.graph.modules([node]) if each.source}
            if node.file not in found:
                with suppress(OSError), open(os.path.join(self._plan.project.root, node.file), "rb") as file:
                    found[node.file] = file.read()
            inside = {path: text for path, text in found.items() if not os.path.isabs(path)}
            self._sources[node.file] = {path: source_digest(text) for path, text in inside.items()}
        return self._sources[node.file]
