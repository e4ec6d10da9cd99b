"""Whether what a result read and wrote is still as the step found or left it."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from barca_core.cache.attempts import ExternalAttempts
from barca_core.host.registry import Registry
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.reads import ServedTrace
from barca_core.model.nodes import Node
from barca_core.model.results import UNSTABLE, Access, AccessKind, FileDigest, Report
from barca_core.plugin.dependencies import DependencyContext, DependencyKind, Unchecked
from barca_core.plugin.files import NO_FILE, FileStates, locate, look
from barca_core.project.project import Project

if TYPE_CHECKING:
    from barca_core.cache.baselines import Baselines

_kind_of = attrgetter("kind")


class DependencyKinds:
    """The kinds of dependency that plugins provide, each loaded on first use, and the states that they have given."""

    def __init__(self, registry: Registry, context: DependencyContext) -> None:
        self._registry, self._context = registry, context
        self._provided = {entry.provider.name for entry in registry.entries if entry.kind == "dependency"}
        self._kinds: dict[str, DependencyKind] = {}
        # By kind and name.
        self._states: dict[str, dict[str, str]] = {}
        # By kind, the names to check together with the next that is asked for.
        self._expected: dict[str, set[str]] = {}
        # By kind, why it can't be checked. All of its names are then UNSTABLE.
        self._failures: dict[str, str] = {}
        # Gives the accesses that the command is likely to check, and the kinds that have had their share of those.
        self.likely: Callable[[], Iterable[Access]] = tuple
        self._asked: set[str] = set()

    def forget(self) -> None:
        self._states.clear()

    def expect(self, accesses: Iterable[Access]) -> None:
        for kind, name, _ in accesses:
            # A database is hashed only if its signature does not settle the matter.
            if kind not in AccessKind.DATABASES:
                self._expected.setdefault(kind, set()).add(name)

    def states(self, accesses: Iterable[Access]) -> Mapping[str, Mapping[str, str]]:
        """By kind and name, those of all these accesses but the databases, and of any others that are known."""
        wanted: dict[str, set[str]] = defaultdict(set)
        for kind, name, state in accesses:
            if state != UNSTABLE:
                wanted[kind].add(name)
        for kind in wanted.keys() - AccessKind.DATABASES:
            self._check(kind, wanted[kind])
        return self._states

    def state(self, kind: str, name: str) -> str:
        if name not in self._states.get(kind, ()):
            self._check(kind, {name})
        return self._states[kind][name]

    def _check(self, kind: str, wanted: set[str]) -> None:
        states = self._states.setdefault(kind, {})
        if not (wanted := wanted.difference(states)):
            return
        if kind not in self._asked:
            self._asked.add(kind)
            if self._is_remote(kind):
                self.expect(each for each in self.likely() if each.kind == kind)
        names = list(wanted.union(self._expected.pop(kind, set()).difference(states)))
        try:
            states.update(zip(names, self._kind(kind).states(names), strict=True))
        except Exception as error:
            self._failures[kind] = str(error) or type(error).__name__
            states.update(dict.fromkeys(names, UNSTABLE))

    def why_unchecked(self, access: Access) -> str:
        """Why the latest look at the thing found nothing out, or "" if it did."""
        now = self._states.get(access.kind, {}).get(access.name)
        return now.why if isinstance(now, Unchecked) and access.state != UNSTABLE else ""

    def describe(self, access: Access) -> str:
        """What the step did, such as "read data/orders.csv"."""
        if access.kind == AccessKind.UNRECORDED:
            return f"may have read more than was recorded ({access.name})"
        if not self.has(access.kind):
            return f"read {access.name}"
        return self._kind(access.kind).describe(access.name, access.state)

    def describe_change(self, access: Access, before: str) -> str:
        kind, name, _ = access
        if kind == AccessKind.UNRECORDED:
            return f"its reads could not all be recorded ({name})"
        if not self.has(kind):
            return f"no plugin checks {name}, a dependency of the kind '{kind}'"
        if (now := self.state(kind, name)) == UNSTABLE and kind in self._failures:
            return f"{name} could not be checked ({self._failures[kind]})"
        return self._kind(kind).describe_change(name, before, now)

    def has(self, kind: str) -> bool:
        return kind in self._provided

    def _is_remote(self, kind: str) -> bool:
        try:
            return self._kind(kind).is_remote
        except Exception:
            # Its check fails in the same way, and reports that.
            return False

    def _kind(self, kind: str) -> DependencyKind:
        if kind not in self._kinds:
            build = self._registry.load("dependency", kind)
            self._kinds[kind] = build(kind, self._context, self._registry.options.get(kind, {}))
        return self._kinds[kind]


class DependencyChecker:
    """Says, for one command, whether the accesses in a trace still hold, allowing for the project's own writes."""

    def __init__(self, project: Project, registry: Registry, metadata: Metadata, nodes: Mapping[str, Node]) -> None:
        self._metadata, self._memory, self._nodes = metadata, metadata.reads, nodes
        self._root, self._files = project.root, FileStates(metadata.reads.file_digests)
        self._journal = os.path.join(project.home, "writes")
        self.attempts = ExternalAttempts(project, metadata.reads)
        self._context = DependencyContext(project.root, project.environ, self._files, project.params)
        self.kinds = DependencyKinds(registry, self._context)
        # Like the states, these hold until a step ends, since it may have changed anything.
        self._differences: dict[str, list[Access]] = {}
        self._started = self._looked = time.time_ns()
        # Only a command that has a write to judge needs these.
        self._baselines: Baselines | None = None
        # Whether a step has started, the nodes that have ended one, and by trace, when the last such step began.
        self._has_steps = False
        self._ran: set[str] = set()
        self._began: dict[str, int] = {}
        # By scope and trace.
        self._served: dict[tuple[str, str], ServedTrace] = {}
        # By scope, the traces whose baselines no longer hold. They are dropped once another result is served.
        self._stale_baselines: dict[str, set[str]] = {}
        self._to_drop: list[tuple[str, str]] = []
        # The nodes with a result whose written file a later step has removed or rewritten.
        self.overwritten: set[str] = set()
        # By node, the things that were taken to be unchanged since they can't be checked, and why they can't.
        self.unchecked: dict[str, dict[Access, str]] = {}

    def forget(self) -> None:
        """Look again at everything, since another command has run steps."""
        self._look_again()
        self._files.forget()

    def prefetch(self, trace_ids: Iterable[str]) -> None:
        ids = {trace_id for trace_id in trace_ids if trace_id}
        self._memory.prefetch(ids)
        self.kinds.expect(access for trace_id in ids for access in self._memory.trace(trace_id))

    def stale(self, node_id: str, scope: str, trace_ids: Collection[str]) -> set[str]:
        """Those of these traces that no longer hold, or are gone. They are checked together."""
        known = self._memory.known_of(trace_ids)
        self._compare(known.difference(self._differences))
        differing = filter(self._differences.__getitem__, known)
        return {each for each in differing if self.why_stale(node_id, scope, each)} | (set(trace_ids) - known)

    def why_stale(self, node_id: str, scope: str, trace_id: str) -> str:
        """What no longer holds, in the user's terms, or "" if all of the trace does."""
        differences = self._differing(trace_id) if trace_id else ()
        if not differences:
            return ""
        baseline = {(kind, name): state for kind, name, state in self._memory.baseline(scope, trace_id)}
        result = self._served.get((scope, trace_id)) or ServedTrace(node_id, scope, trace_id)
        unchecked = {}
        for access in differences:
            if why := self.kinds.why_unchecked(access):
                unchecked[access] = why
                continue
            latest = baseline.get(access[:2], access.state)
            accepted = {latest} if access.kind == AccessKind.CHANGED else {latest, access.state}
            if access.kind in AccessKind.DATABASES:
                # Before there was a ledger, a key that a run left out had its baseline stored for the node.
                accepted.update(
                    each.state for each in self._memory.baseline(node_id, trace_id) if each[:2] == access[:2]
                )
            if not self._holds(result, access, accepted):
                if latest not in (access.state, UNSTABLE):
                    self._stale_baselines.setdefault(scope, set()).add(trace_id)
                return self.kinds.describe_change(access, latest)
            if access.kind == AccessKind.WROTE:
                self.overwritten.add(node_id)
        if unchecked:
            self.unchecked.setdefault(node_id, {}).update(unchecked)
        return ""

    def served(self, node_id: str, scope: str, trace_ids: Collection[str], *, fresh: bool = False) -> None:
        """These results, cached or just computed, are earlier steps for the rest of the run."""
        if scope in self._stale_baselines:
            self._to_drop += ((scope, stale) for stale in self._stale_baselines.pop(scope))
        for trace_id in trace_ids:
            if (key := (scope, trace_id)) not in self._served:
                is_as_recorded = self._ran and self._differences.get(trace_id) == []
                checked = self._began.get(trace_id) if fresh else is_as_recorded and self._looked
                self._served[key] = ServedTrace(node_id, scope, trace_id, checked or self._started, fresh)

    def before_steps(self) -> None:
        if not self._has_steps and os.path.exists(self._journal):
            self._loaded().ledger.begin()
        self._has_steps = True

    def step_ended(self, node_id: str) -> None:
        self._look_again()
        self._ran.add(node_id)

    def absorb(self, node_id: str, trace_id: str, report: Report) -> None:
        """Take in what a step or a sink has done."""
        self._began[trace_id] = report.began
        if report.changes:
            self.step_ended(node_id)
            self._loaded().add(node_id, report)

    def settle(self, final: bool = True) -> None:
        """Store what was learned. Before the run's end, that may be put off while it is costly."""
        # If a file came back to an old baseline, that would be somebody's edit and not the old run's.
        while self._to_drop:
            self._memory.set_baseline(*self._to_drop.pop(), ())
        if self._baselines:
            self._baselines.settle(final)
        if file_digests := self._files.take_file_digests():
            self._memory.remember(file_digests)

    def missing_edges(self) -> Mapping[str, Mapping[str, str]]:
        """As `Baselines.needs`."""
        return self._baselines.needs if self._baselines else {}

    def take_outdated(self) -> Collection[tuple[str, str]]:
        """As `Baselines.take_outdated`."""
        return self._baselines.take_outdated() if self._baselines else ()

    def altered(self, accesses: Sequence[Access]) -> list[Access]:
        """Those that are not as recorded, whoever has changed them."""
        self.kinds.expect(accesses)
        return [access for access in accesses if self.kinds.state(access.kind, access.name) != access.state]

    def spoiled(self, scope: str, trace_id: str, reader: str) -> bool:
        """Whether a file that the step wrote was removed or rewritten by a step that does not come before `reader`."""
        if not trace_id or AccessKind.WROTE not in map(_kind_of, self._memory.trace(trace_id)):
            return False
        written = [access.name for access in self._differing(trace_id) if access.kind == AccessKind.WROTE]
        editors = (self._loaded().editors(name, self._memory.baseline(scope, trace_id)) for name in written)
        return any(not each or not each <= self._loaded().above(reader) for each in editors)

    def know(self, file_digests: Iterable[FileDigest]) -> None:
        """Take in the digests that a worker took."""
        self._files.know(file_digests)

    def digest(self, path: str) -> str | None:
        digest = self._files.content(path).digest
        return None if digest in NO_FILE else digest

    def _look_again(self) -> None:
        self.kinds.forget()
        self._differences.clear()
        self._looked = time.time_ns()

    def _loaded(self) -> "Baselines":
        if self._baselines is None:
            from barca_core.cache.baselines import Baselines
            from barca_core.cache.ledger import Ledger

            ledger = Ledger(self._root, self._journal, self._files)
            self._baselines = Baselines(self._context, self._metadata, ledger, self._nodes, self._served)
        return self._baselines

    def _differing(self, trace_id: str) -> list[Access]:
        """The accesses that need a closer look: those not in their recorded state, and all databases."""
        if trace_id not in self._differences:
            self._compare([trace_id])
        return self._differences[trace_id]

    def _compare(self, trace_ids: Collection[str]) -> None:
        traces = self._memory.traces(trace_ids)
        states = self.kinds.states([access for trace in traces for access in trace])
        for trace_id, trace in zip(trace_ids, traces, strict=True):
            differences = self._differences[trace_id] = []
            for access in trace:
                kind, name, state = access
                now = None if kind in AccessKind.DATABASES or state == UNSTABLE else states[kind][name]
                if now != state or isinstance(now, Unchecked):
                    differences.append(access)

    def _holds(self, result: ServedTrace, access: Access, accepted: Collection[str]) -> bool:
        if not self.kinds.has(access.kind):
            return False
        # Once it is loaded the ledger is asked first, which spares hashing a database after each write.
        if self._baselines and self._baselines.holds(result, access, accepted, self._ran):
            return True
        if any(self._is_in(access, state) for state in accepted):
            return True
        may_know = not self._baselines and access.kind in AccessKind.DATABASES and os.path.exists(self._journal)
        return may_know and self._loaded().holds(result, access, accepted, self._ran)

    def _is_in(self, access: Access, state: str) -> bool:
        """A content is a digest, "@" and a signature, or both."""
        kind, name, _ = access
        digest, _, signature = state.partition("@") if kind in AccessKind.CONTENTS else (state, "", "")
        if signature and not digest:
            return look(locate(self._root, name), kind in AccessKind.DATABASES).signature == signature
        return digest != UNSTABLE and self.kinds.state(kind, name) == digest
