"""Whether what a result read and wrote is still as the step found or left it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from barca_core.cache.wording import change_of
from barca_core.metadata.reads import Reads
from barca_core.model.results import Access, Edit
from barca_core.project.project import Project
from barca_core.tracking.states import (
    CONTENTS,
    DATABASES,
    NO_FILE,
    PATTERNS,
    UNSTABLE,
    VARIABLES,
    Disk,
    locate,
    look,
    variable_state,
)

if TYPE_CHECKING:
    from barca_core.cache.baselines import Baselines

# metadata.db keeps the files lately changed in place as the baseline of this scope and trace.
SHARED_FILES = ("", "shared files")
# The kind of a baseline's entry that lists, one a line, the nodes that went on to edit a written file.
EDITORS = "editors"


class DependencyChecker:
    """The files and variables around one command."""

    def __init__(self, project: Project, memory: Reads, is_upstream: Callable[[str, str], bool]) -> None:
        self._project, self._memory, self._is_upstream = project, memory, is_upstream
        self.root = project.root
        self.disk = Disk()
        self._asked: set[str] = set()
        # These two hold until a step ends, since it may have changed anything.
        self._states: dict[tuple[str, str], str] = {}
        self._differences: dict[str, list[Access]] = {}
        self._run: Baselines | None = None
        # The nodes that have run a step, the results served so far, and those of them not yet settled.
        self.ran: set[str] = set()
        self._ever_served: set[tuple[str, str]] = set()
        self._served: list[tuple[str, str, str]] = []
        # By scope, the traces whose baselines no longer hold. They are dropped once another result is served.
        self.stale_baselines: dict[str, set[str]] = {}
        # The nodes with a result whose written file a later step has removed or rewritten.
        self.overwritten: set[str] = set()
        self.at_start = self._shared_signatures()

    def forget(self) -> None:
        """Look again at everything, since another command has run steps."""
        self._states.clear()
        self._differences.clear()
        self._asked.clear()
        self.at_start = self._shared_signatures()

    def prefetch(self, trace_ids: Iterable[str]) -> None:
        ids = {trace_id for trace_id in trace_ids if trace_id}
        self._memory.prefetch(ids)
        self._load_file_digests(access for trace_id in ids for access in self._memory.trace(trace_id))

    def why_stale(self, node_id: str, scope: str, trace_id: str) -> str:
        """What no longer holds, in the user's terms, or "" if all of the trace does."""
        differences = self._differing(trace_id) if trace_id else ()
        if not differences:
            return ""
        baseline = {(kind, name): state for kind, name, state in self._memory.baseline(scope, trace_id)}
        for access in differences:
            latest = baseline.get(access[:2], access.state)
            accepted = {latest} if access.kind == "changed" else {latest, access.state}
            before = self._before(node_id, access)
            # A result that is checked for a second time has its baseline from this run.
            moments = (before, None) if (scope, trace_id) in self._ever_served else (before,)
            if not any(self._holds(access, state, moment) for state in accepted for moment in moments):
                if latest != access.state:
                    self.stale_baselines.setdefault(scope, set()).add(trace_id)
                return change_of(access, latest, self.state(access.kind, access.name))
            if access.kind == "wrote":
                self.overwritten.add(node_id)
        return ""

    def served(self, node_id: str, scope: str, trace_id: str) -> None:
        """This result, cached or just computed, is an earlier step for the rest of the run."""
        if trace_id or scope in self.stale_baselines:
            self._served.append((node_id, scope, trace_id))
            self._ever_served.add((scope, trace_id))

    def edited(self, node_id: str, edits: Sequence[Edit]) -> None:
        """A step or a sink has ended, having made these edits."""
        self._states.clear()
        self._differences.clear()
        self.ran.add(node_id)
        if edits:
            self._baselines().add(node_id, edits)

    def settle(self, final: bool = True) -> None:
        """Store what was learned. Before the run's end, that may be put off while it is costly."""
        if self._run or (self.stale_baselines and self._served):
            served, self._served = self._served, []
            self._baselines().settle(served, final)
        if file_digests := self.disk.take_file_digests():
            self._memory.remember(file_digests)

    def spoiled(self, scope: str, trace_id: str, reader: str) -> bool:
        """Whether a file that the step wrote was removed or rewritten by a step that does not come before `reader`."""
        written = [access.name for access in self._differing(trace_id) if access.kind == "wrote"] if trace_id else []
        if not written:
            return False
        stored = {name: ids for kind, name, ids in self._memory.baseline(scope, trace_id) if kind == EDITORS}
        for name in written:
            editors = stored.get(name, "").splitlines()
            if self._run and (history := self._run.histories.get(locate(self.root, name))):
                editors += (editor for editor, _ in history.editors)
            if not editors or not all(self._is_upstream(editor, reader) for editor in editors):
                return True
        return False

    def digest(self, path: str) -> str | None:
        digest = self.content(path)[0]
        return None if digest in NO_FILE else digest

    def content(self, path: str, database: bool = False) -> tuple[str, str]:
        self._load_paths((path,))
        return self.disk.content(path, database)

    def state(self, kind: str, name: str) -> str:
        state = self._states.get((kind, name))
        if state is None:
            if kind in VARIABLES:
                state = variable_state(kind, name, self._project.environ)
            elif kind in PATTERNS:
                from barca_core.tracking.patterns import Pattern, sum_state, total

                state = sum_state(total(Pattern(self.root, kind, name).members()))
            else:
                state = self.disk.state(kind, locate(self.root, name))
            self._states[kind, name] = state
        return state

    def _baselines(self) -> "Baselines":
        if self._run is None:
            from barca_core.cache.baselines import Baselines

            self._run = Baselines(self, self._memory, self._is_upstream)
        return self._run

    def _differing(self, trace_id: str) -> list[Access]:
        """The touches that need a closer look: those not in their recorded state, and all databases."""
        if trace_id not in self._differences:
            trace = self._memory.trace(trace_id)
            self._load_file_digests(trace)
            self._differences[trace_id] = [
                access
                for access in trace
                if access.kind in DATABASES or access.state == UNSTABLE or self.state(*access[:2]) != access.state
            ]
        return self._differences[trace_id]

    def _holds(self, access: Access, accepted: str, before: str | None) -> bool:
        """Judged now, or when the file had the signature `before`. A content is a digest, "@" a signature, or both."""
        kind, name, _ = access
        if accepted == UNSTABLE:
            return False
        if kind not in CONTENTS:
            return self.state(kind, name) == accepted
        path = locate(self.root, name)
        digest, _, signature = accepted.partition("@")
        if before:
            return before == signature or self.disk.recall(path, before) == digest
        return self.state(kind, name) == digest if digest else look(path, kind in DATABASES)[0] == signature

    def _before(self, node_id: str, access: Access) -> str | None:
        """The signature that a shared file had before this run, unless a step above the node may have changed it."""
        if access.kind not in CONTENTS or access.kind == "file":
            return None
        path = locate(self.root, access.name)
        history = self._run.histories.get(path) if self._run else None
        before = history.before if history else self.at_start.get(path)
        if before is None or before == (now := look(path, access.kind in DATABASES)[0]):
            return None
        suspects = {editor for editor, _ in history.editors} if history and history.explains(now) else self.ran
        return None if any(self._is_upstream(suspect, node_id) for suspect in suspects) else before

    def _shared_signatures(self) -> dict[str, str]:
        """Taken before any step runs, since one may be writing while another's result is checked."""
        return {access.name: look(access.name, True)[0] for access in self._memory.baseline(*SHARED_FILES)}

    def _load_file_digests(self, accesses: Iterable[Access]) -> None:
        self._load_paths(locate(self.root, access.name) for access in accesses if access.kind in CONTENTS)

    def _load_paths(self, paths: Iterable[str]) -> None:
        if new := set(paths) - self._asked:
            self._asked |= new
            self.disk.known.update(
                (file_digest[:2], file_digest.digest) for file_digest in self._memory.file_digests(new).values()
            )
