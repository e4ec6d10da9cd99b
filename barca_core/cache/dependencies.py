"""Whether what a result read and wrote is still as the step found or left it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from barca_core.cache.attempts import ExternalAttempts
from barca_core.host.registry import Registry
from barca_core.metadata.reads import EDITORS, SHARED_FILES, Reads, ServedTrace
from barca_core.model.results import UNSTABLE, Access, AccessKind, FileChange
from barca_core.plugin.dependencies import DependencyContext, DependencyKind, Unchecked
from barca_core.plugin.files import NO_FILE, FileStates, locate, look
from barca_core.project.project import Project

if TYPE_CHECKING:
    from barca_core.cache.baselines import Baselines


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

    def state(self, kind: str, name: str) -> str:
        states = self._states.setdefault(kind, {})
        if name not in states:
            if kind not in self._asked:
                self._asked.add(kind)
                if self._is_remote(kind):
                    self.expect(each for each in self.likely() if each.kind == kind)
            names = [each for each in self._expected.pop(kind, set()) | {name} if each not in states]
            try:
                states.update(zip(names, self._kind(kind).states(names), strict=True))
            except Exception as error:
                self._failures[kind] = str(error) or type(error).__name__
                states.update(dict.fromkeys(names, UNSTABLE))
        return states[name]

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
    """Says, for one command, whether the accesses in a trace still hold, allowing for what its own steps change."""

    def __init__(
        self, project: Project, registry: Registry, memory: Reads, is_upstream: Callable[[str, str], bool]
    ) -> None:
        self._memory, self._is_upstream = memory, is_upstream
        self._root, self._files = project.root, FileStates(memory.file_digests)
        self.attempts = ExternalAttempts(project, memory)
        self._context = DependencyContext(project.root, project.environ, self._files, project.params)
        self.kinds = DependencyKinds(registry, self._context)
        # Like the states, these hold until a step ends, since it may have changed anything.
        self._differences: dict[str, list[Access]] = {}
        self._run: Baselines | None = None
        # The nodes that have run a step, the results served so far, and those of them not yet settled.
        self._ran: set[str] = set()
        self._ever_served: set[tuple[str, str]] = set()
        self._served: list[ServedTrace] = []
        # By scope, the traces whose baselines no longer hold. They are dropped once another result is served.
        self._stale_baselines: dict[str, set[str]] = {}
        # The nodes with a result whose written file a later step has removed or rewritten.
        self.overwritten: set[str] = set()
        # By node, the things that were taken to be unchanged since they can't be checked, and why they can't.
        self.unchecked: dict[str, dict[Access, str]] = {}
        self._at_start = self._shared_signatures()
        self._started = time.time_ns()

    def forget(self) -> None:
        """Look again at everything, since another command has run steps."""
        self.kinds.forget()
        self._differences.clear()
        self._files.forget()
        self._at_start.clear()
        self._at_start.update(self._shared_signatures())

    def prefetch(self, trace_ids: Iterable[str]) -> None:
        ids = {trace_id for trace_id in trace_ids if trace_id}
        self._memory.prefetch(ids)
        self.kinds.expect(access for trace_id in ids for access in self._memory.trace(trace_id))

    def why_stale(self, node_id: str, scope: str, trace_id: str) -> str:
        """What no longer holds, in the user's terms, or "" if all of the trace does."""
        differences = self._differing(trace_id) if trace_id else ()
        if not differences:
            return ""
        baseline = {(kind, name): state for kind, name, state in self._memory.baseline(scope, trace_id)}
        unchecked = {}
        for access in differences:
            if why := self.kinds.why_unchecked(access):
                unchecked[access] = why
                continue
            latest = baseline.get(access[:2], access.state)
            accepted = {latest} if access.kind == AccessKind.CHANGED else {latest, access.state}
            if access.kind in AccessKind.DATABASES:
                accepted.update(
                    each.state for each in self._memory.baseline(node_id, trace_id) if each[:2] == access[:2]
                )
            before = self._before(node_id, access, trace_id)
            # A result that is checked for a second time has its baseline from this run.
            moments = (before, None) if (scope, trace_id) in self._ever_served else (before,)
            if not any(self._holds(access, state, moment) for state in accepted for moment in moments):
                if latest != access.state:
                    self._stale_baselines.setdefault(scope, set()).add(trace_id)
                return self.kinds.describe_change(access, latest)
            if access.kind == AccessKind.WROTE:
                self.overwritten.add(node_id)
        if unchecked:
            self.unchecked.setdefault(node_id, {}).update(unchecked)
        return ""

    def served(self, node_id: str, scope: str, trace_id: str, *, fresh: bool = False) -> None:
        """This result, cached or just computed, is an earlier step for the rest of the run."""
        if trace_id or scope in self._stale_baselines:
            # A cached result was checked at some time since the start, and one that holds now needs no baseline.
            is_now = fresh or (self._ran and not self._differing(trace_id))
            self._served.append(
                ServedTrace(
                    node_id,
                    scope,
                    trace_id,
                    time.time_ns() if is_now else self._started,
                    self._run.count if self._run else 0,
                )
            )
            self._ever_served.add((scope, trace_id))

    def edited(self, node_id: str, changes: Sequence[FileChange]) -> None:
        """A step or a sink has ended, having made these changes."""
        self.kinds.forget()
        self._differences.clear()
        self._ran.add(node_id)
        if changes:
            self._baselines().add(node_id, changes)

    def settle(self, final: bool = True) -> None:
        """Store what was learned. Before the run's end, that may be put off while it is costly."""
        # If a file came back to an old baseline, that would be somebody's edit and not the old run's.
        for served in self._served if self._stale_baselines else ():
            for trace_id in self._stale_baselines.pop(served.scope, ()):
                self._memory.set_baseline(served.scope, trace_id, ())
        if self._run:
            self._run.settle(self._served, final)
            self._served = []
        if file_digests := self._files.take_file_digests():
            self._memory.remember(file_digests)

    def carry(self, latest: Callable[[], Mapping[str, Iterable[str]]]) -> None:
        """As `Baselines.carry`, once the run has ended."""
        if self._run:
            self.settle()
            self._run.carry(latest())

    def missing_edges(self) -> dict[str, tuple[str, str]]:
        """As `Baselines.missing_edges`."""
        if not self._run:
            return {}
        self.settle()
        return self._run.missing_edges()

    def altered(self, accesses: Sequence[Access]) -> list[Access]:
        """Those that are not as recorded, whoever has changed them."""
        self.kinds.expect(accesses)
        return [access for access in accesses if self.kinds.state(access.kind, access.name) != access.state]

    def spoiled(self, scope: str, trace_id: str, reader: str) -> bool:
        """Whether a file that the step wrote was removed or rewritten by a step that does not come before `reader`."""
        if not trace_id or AccessKind.WROTE not in [access.kind for access in self._memory.trace(trace_id)]:
            return False
        written = [access.name for access in self._differing(trace_id) if access.kind == AccessKind.WROTE]
        stored = {name: ids for kind, name, ids in self._memory.baseline(scope, trace_id) if kind == EDITORS}
        for name in written:
            editors = stored.get(name, "").splitlines()
            if self._run and (history := self._run.histories.get(locate(self._root, name))):
                editors += (editor.node_id for editor in history.editors)
            if not editors or not all(self._is_upstream(editor, reader) for editor in editors):
                return True
        return False

    def digest(self, path: str) -> str | None:
        digest = self._files.content(path).digest
        return None if digest in NO_FILE else digest

    def _baselines(self) -> "Baselines":
        if self._run is None:
            from barca_core.cache.baselines import Baselines

            self._run = Baselines(self._context, self._memory, self._is_upstream, self._at_start)
        return self._run

    def _differing(self, trace_id: str) -> list[Access]:
        """The accesses that need a closer look: those not in their recorded state, and all databases."""
        if trace_id not in self._differences:
            trace = self._memory.trace(trace_id)
            self.kinds.expect(trace)
            self._differences[trace_id] = [
                access
                for access in trace
                if access.kind in AccessKind.DATABASES
                or access.state == UNSTABLE
                or (now := self.kinds.state(access.kind, access.name)) != access.state
                or isinstance(now, Unchecked)
            ]
        return self._differences[trace_id]

    def _holds(self, access: Access, accepted: str, before: str | None) -> bool:
        """Checked now, or when the file had the signature `before`. A content is a digest, "@" a signature, or both."""
        kind, name, _ = access
        if accepted == UNSTABLE or not self.kinds.has(kind):
            return False
        if kind not in AccessKind.CONTENTS:
            return self.kinds.state(kind, name) == accepted
        path = locate(self._root, name)
        digest, _, signature = accepted.partition("@")
        if before:
            return before == signature or self._files.recall(path, before) == digest
        return (
            self.kinds.state(kind, name) == digest
            if digest
            else look(path, kind in AccessKind.DATABASES).signature == signature
        )

    def _before(self, node_id: str, access: Access, trace_id: str) -> str | None:
        """The signature that a shared file had before this run, unless a step above the node may have changed it."""
        if access.kind not in AccessKind.CONTENTS or access.kind == AccessKind.FILE:
            return None
        path = locate(self._root, access.name)
        history = self._run.histories.get(path) if self._run else None
        before = history.before if history else self._at_start.get(path)
        if before is None or before == (now := look(path, access.kind in AccessKind.DATABASES).signature):
            return None
        suspects = {editor.node_id for editor in history.editors} if history and history.explains(now) else self._ran
        if history and access.kind in AccessKind.DATABASES:
            from barca_core.cache.baselines import table_use, unjoined_writers

            if unjoined_writers(history, node_id, access, table_use(self._memory.trace(trace_id)), self._is_upstream):
                return None
        return None if any(self._is_upstream(suspect, node_id) for suspect in suspects) else before

    def _shared_signatures(self) -> dict[str, str]:
        """Taken before any step runs, since one may be writing while another's result is checked."""
        return {access.name: look(access.name, True).signature for access in self._memory.baseline(*SHARED_FILES)}
