"""What a run would do, from the same decisions and with no step run. Sensors are taken to repeat themselves."""

from collections.abc import Collection, Sequence

from barca_core.cache.artifacts import UNUSABLE
from barca_core.cache.decision import Decision
from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.needs import spoiled_inputs, spread_losses
from barca_core.cache.pins import refuse_lost_pin
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import ARTIFACT_LOST, FAILED, FAN_IN, NEVER_RAN, Reason, differences, listed
from barca_core.model.errors import BarcaError, StepFailed, UsageError
from barca_core.model.nodes import Node
from barca_core.model.tuples import NamedTuple
from barca_core.model.walking import reachable
from barca_core.scheduler.run_context import LostResults


class KeysPending(UsageError):
    """Keys that a view has stopped waiting for."""


class Outlook(NamedTuple):
    """What a run would do about one node."""

    node: Node
    # run, cached, partial, skipped or unknown.
    action: str
    reason: Reason | None
    decision: Decision | None
    running: Collection[int] = ()
    unknown: Collection[int] = ()
    # The mistake that keeps it from being decided.
    error: BarcaError | None = None

    @property
    def rows(self) -> int:
        return self.decision.served.rows if self.decision else 1


def forecast(plan: Plan, nodes: Sequence[Node], *, past_mistakes: bool = False) -> dict[str, Outlook]:
    """With `past_mistakes`, one that would stop a run, as in a `partitions(...)`, only makes its node unknown."""
    outlooks: dict[str, Outlook] = {}
    for node in nodes:
        try:
            outlooks[node.id] = _outlook(plan, node, outlooks)
        except (UsageError, StepFailed) as error:
            if not past_mistakes:
                raise
            plan.discard(node)
            pending = isinstance(error, KeysPending)
            reason = Reason("partitions_pending" if pending else "blocked", error.message)
            outlooks[node.id] = Outlook(node, "unknown", reason, None, unknown=[0], error=None if pending else error)
    return outlooks


def apply_limit(plan: Plan, nodes: Sequence[Node]) -> None:
    """Narrow the targets as `--limit` asks, by what is stale among these nodes."""
    for node_id, outlook in forecast(plan, nodes).items():
        if node_id in plan.goal.targets and outlook.decision and outlook.node.dimensions:
            plan.demand.limit(outlook.node, outlook.decision.served.keys, {*outlook.running, *outlook.unknown})
    for node in nodes:
        plan.discard(node)


def forecast_run(plan: Plan, shown: Sequence[str], most_rows: int | None) -> dict[str, Outlook]:
    """Also follows what a run would find lost. The `shown` nodes' own artifacts count, up to `most_rows` each."""
    if plan.goal.limit:
        apply_limit(plan, plan.needed(plan.goal.wanted))
    while True:
        for node_id, lost in plan.lost.items():
            plan.regain(node_id, list(lost))
        outlooks = forecast(plan, plan.needed(plan.goal.wanted))
        for node_id in shown:
            if (served := plan.served.get(node_id)) and (most_rows is None or served.rows <= most_rows):
                lost = {result for result in served.table.results if result and not plan.artifacts.intact(result)}
                plan.lose(node_id, lost)
        for outlook in outlooks.values():
            if outlook.decision and outlook.running:
                for node_id, spoiled in spoiled_inputs(plan, outlook.decision, outlook.running).items():
                    plan.lose(node_id, spoiled)
        spread_losses(plan, {node_id: with_losses(plan, outlook).running for node_id, outlook in outlooks.items()})
        outlooks = {node_id: with_losses(plan, outlook) for node_id, outlook in outlooks.items()}
        for node_id, lost in plan.lost.items():
            refuse_lost_pin(plan, node_id, lost, UNUSABLE)
        pins = [each.node for each in outlooks.values() if (each.running or each.unknown) and plan.is_pinned(each.node)]
        if not pins or plan.goal.tick:
            return outlooks
        for node in pins:
            plan.require_inputs(node)


def with_losses(plan: Plan, outlook: Outlook) -> Outlook:
    """A lost result runs again and keeps its refresh id, so what is below it stays cached."""
    if not (lost := plan.lost.get(outlook.node.id)) or not outlook.decision or not outlook.node.traits.cached:
        return outlook
    running = {row for row, result in enumerate(outlook.decision.served.table.results) if result in lost}
    reason = outlook.reason if outlook.running else ARTIFACT_LOST
    return _counted(outlook._replace(running=sorted(running.union(outlook.running)), reason=reason))


def _outlook(plan: Plan, node: Node, above: dict[str, Outlook]) -> Outlook:
    skipped = any(above[edge.node].action == "skipped" for edge in node.inputs if edge.node in above)
    if plan.goal.selection and not plan.is_pinned(node) and (skipped or plan.demand.fans_in(node)):
        return Outlook(node, "skipped", FAN_IN, None)
    try:
        decision = None if _keys_are_lost(plan, node) else plan.decide_all(node, hold=node.traits.observes)
    except LostResults:
        decision = None
    if decision is None:
        plan.discard(node)
        sources = [plan.graph.nodes[dimension.origin].name for dimension in node.dimensions if dimension.listed]
        reason = Reason("partitions_unknown", f"its keys come from {listed(sources)}, which has yet to run")
        return Outlook(node, "unknown", reason, None, unknown=[0])
    if not (node.traits.cached or node.resumes):
        return Outlook(node, "run", plan.reason(decision), decision, range(decision.served.rows))
    if not (blocked := decision.blocked):
        return _counted(Outlook(node, "", plan.reason(decision) if decision.todo else None, decision, decision.todo))
    pending = [
        plan.graph.nodes[name]
        for name in node.upstream
        if not (plan.served.get(name) and plan.served[name].data_version)
    ]
    # A new result of a plain asset always has a new data version. Of a sensor or a cutoff asset, it may not.
    sure = [up for up in pending if up.traits.cached and not up.cutoff and up.id in above and above[up.id].running]
    certain = set(blocked) if node.id in plan.goal.refresh else _rows_below(decision, sure, above)
    if node.previous and not node.cutoff:
        certain = _with_later_rows(decision, certain)
    unknown = [row for row in blocked if row not in certain]
    if unknown:
        pending = pending or [node]
        reason = Reason("input_unknown", f"it depends on what {listed([up.name for up in pending])} will return")
    else:
        reason = _why_below(plan, decision, sure) if sure else plan.reason(decision)
    running = decision.todo + [row for row in blocked if row in certain]
    return _counted(Outlook(node, "", reason, decision, running, unknown))


def _rows_below(decision: Decision, sources: list[Node], above: dict[str, Outlook]) -> set[int]:
    """The rows that depend on a row of these inputs that will run."""
    rows: set[int] = set()
    for mapping in decision.mappings:
        if (outlook := above.get(mapping.edge.node)) and outlook.node in sources:
            if not mapping.selects_rows:
                return set(decision.blocked)
            rows.update(row for source_row in outlook.running for row in mapping.dependent_rows(source_row))
    return rows


def _with_later_rows(decision: Decision, running: set[int]) -> set[int]:
    """With `previous()`, all rows after one that runs do too."""
    return reachable([*running, *decision.todo], decision.mappings[-1].dependent_rows)


def _keys_are_lost(plan: Plan, node: Node) -> bool:
    sources = [plan.served.get(dimension.origin) for dimension in node.dimensions if dimension.listed]
    return any(
        source and source.data_version and not plan.artifacts.intact(source.table.results[0]) for source in sources
    )


def _why_below(plan: Plan, decision: Decision, sure: list[Node]) -> Reason:
    node = decision.node
    if node.id in plan.goal.refresh:
        return plan.reason(decision)
    if not (latest := plan.metadata.latest_results.all().get(node.id)):
        return FAILED if node.id in plan.metadata.failures.nodes() else NEVER_RAN
    if not is_pinnable(node) and (own := differences(decision, latest, plan.metadata, plan.graph)):
        return Reason("changed", listed(own))
    return Reason("upstream_stale", f"{listed([up.name for up in sure])} will run")


def _counted(outlook: Outlook) -> Outlook:
    if outlook.unknown:
        action = "unknown"
    elif outlook.running:
        action = "run" if len(outlook.running) == outlook.rows else "partial"
    else:
        action = "cached"
    return outlook._replace(action=action)
