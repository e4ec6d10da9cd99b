"""What a command with `--set` must leave as it found it."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from barca_core.cache.decision import Decision
from barca_core.cache.hashes import is_external
from barca_core.graph.graph import Graph
from barca_core.graph.param_uses import ParamUse, ParamUses
from barca_core.metadata.metadata import Metadata
from barca_core.model.errors import UsageError
from barca_core.model.markers import UNSET
from barca_core.model.nodes import Node
from barca_core.model.params import as_text, state_of
from barca_core.model.results import AccessKind
from barca_core.model.walking import reachable
from barca_core.project.project import Project


class Experiment:
    """Knows which of a command's nodes are affected by the values that `--set` gives."""

    def __init__(self, project: Project, graph: Graph, metadata: Metadata, decisions: Mapping[str, Decision]) -> None:
        self._params, self._usual = project.params, project.usual_params
        self._graph = graph
        self._metadata = metadata
        self._decisions = decisions
        self._traces: dict[str, bool] = {}
        # The decisions that are complete, and that nothing affects.
        self._clean: set[Decision] = set()

    def affects(self, decision: Decision) -> bool:
        """Whether its results, or its keys, may differ from those of a command without `--set`."""
        origins = {each.origin for each in decision.node.dimensions if not (each.listed or each.code or each.range)}
        files = {module.path for module in self._graph.modules(self._graph.nodes[each] for each in origins)}
        in_keys = bool(files) and any(self._may_differ(use) for use in self._uses.all if use.file in files)
        return in_keys or self._affects_results(decision)

    def refuse_external(self, decision: Decision) -> None:
        """The node has steps to run. Raises if they would put the experiment's data where barca can't take it back."""
        node, latest = decision.node, self._metadata.latest_results.all().get(decision.node.id)
        traces = latest.traces if latest else ()
        if not self._is_external(node, traces):
            return
        named = any(self._may_differ(use) for use in self._uses.of(node) if use.name)
        if named or any(map(self._differs, traces)) or self._affects_results(decision):
            raise UsageError(
                f"{node.place}: --set affects '{node.name}', which changes data outside barca's cache.",
                "If it only reads, give it external=False. Otherwise put the value in [env.NAME.params], for an "
                "environment with data of its own.",
            )

    def _is_external(self, node: Node, traces: Iterable[str]) -> bool:
        if node.external is not None or not node.traits.cached:
            return bool(node.external)
        return any(is_external(self._metadata.reads.trace(trace)) for trace in traces)

    def _affects_results(self, decision: Decision) -> bool:
        above = reachable([decision], self._sources)
        if any(self._reads_override(each) for each in above if each not in self._clean):
            return True
        self._clean.update(above if decision.served.data_version else ())
        return False

    def _sources(self, decision: Decision) -> list[Decision]:
        """A held result comes from an earlier command, whatever its inputs are now."""
        if decision in self._clean or (decision.held and not decision.todo and decision.served.data_version):
            return []
        return [self._decisions[each] for each in decision.node.upstream if each in self._decisions]

    def _reads_override(self, decision: Decision) -> bool:
        if decision.node.traits.cached:
            # Beside a partial hold, the results that were found in the cache are in no `traces`.
            traces = decision.served.table.distinct_traces() if decision.held and decision.todo else decision.traces
            return any(map(self._differs, traces))
        # The reads of sensors and tasks are not recorded.
        return any(map(self._may_differ, self._uses.of(decision.node)))

    def _differs(self, trace: str) -> bool:
        if trace not in self._traces:
            names = (name for kind, name, _ in self._metadata.reads.trace(trace) if kind in AccessKind.PARAMS)
            self._traces[trace] = any(map(self._is_changed, names))
        return self._traces[trace]

    def _may_differ(self, use: ParamUse) -> bool:
        default = "" if use.default is UNSET else as_text(use.default)
        return not use.name or self._is_changed(f"{use.name}={default}")

    def _is_changed(self, access_name: str) -> bool:
        return state_of(self._params, access_name) != state_of(self._usual, access_name)

    @cached_property
    def _uses(self) -> ParamUses:
        return ParamUses(self._graph)
