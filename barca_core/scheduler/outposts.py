"""The scheduler's side of workers that share no disk with it: which steps go there, and which outcomes count.

A result from there counts only if every read that it recorded holds here. So it is what this checkout would have given.
"""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from barca_core.cache.artifacts import path_of, read_intact
from barca_core.cache.dependencies import DependencyChecker
from barca_core.model.errors import UsageError
from barca_core.model.messages import Fault, FaultKind, Outcome, Setup
from barca_core.model.nodes import Node
from barca_core.model.packing import pack, unpack
from barca_core.model.results import MISSING, Access, AccessKind, FileChange, Report, Result
from barca_core.plugin.files import NO_FILE, look
from barca_core.project.project import unwritable
from barca_core.remote.blobs import INLINE_BYTES, Transfer, remove_replaced, write_artifact
from barca_core.scheduler.resources import RunResources


class Outposts:
    """The coordinator's dealings with all of a run's outposts: workers that share no disk with it."""

    def __init__(self, resources: RunResources, nodes: Sequence[Node]) -> None:
        if not (resources.remote and resources.remote.writable):
            raise UsageError(
                f"The workers of the executor '{resources.project.settings.executor}' share no disk with this command, "
                "so results need a remote that can be written.",
                "Set BARCA_REMOTE_URI or [remote] uri to a place that the workers reach too.",
            )
        self._resources = resources
        self._remote = resources.remote
        self._nodes = nodes
        self._state = resources.project.state
        # By part, the packages that it reaches.
        self._packages: dict[str, frozenset[tuple[str, str]]] = {}

    def admits(self, node: Node) -> bool:
        """Sensors and tasks look at and act on the world around the command, and nothing records what they read."""
        if not node.traits.cached or node.files or not node.track_reads or self._resources.post_mortem:
            return False
        latest = self._resources.metadata.latest_results.all().get(node.id)
        traces = latest.traces if latest and latest.definition == node.definition else ()
        return not any(
            _is_of_checkout(access) for trace in traces for access in self._resources.metadata.reads.trace(trace)
        )

    def provide(self, inputs: Iterable[bytes]) -> bool:
        """Have the small artifacts here, to go with the jobs, and the large ones on the remote. Whether that worked."""
        results = {packed: Result.of(packed) for packed in inputs}
        large = {packed for packed, result in results.items() if result.size > INLINE_BYTES}
        self._remote.fetch(results.keys() - large)
        unsent = [results[packed] for packed in large - self._remote.holds(large)]
        return not unsent or self._remote.uploader.send_artifacts(unsent) is Transfer.DONE

    def setup(self, setup: Setup) -> bytes:
        """Of the command's variables, only the declared ones travel, and of the plugins' settings only those needed."""
        registry, environ = self._resources.registry, self._resources.project.environ
        needed = {*registry.names("serializer"), *registry.names("store")}
        options = {name: table for name, table in registry.options.items() if name in needed}
        declared: dict[str, Any] = {
            name: environ.get(name) for node in self._nodes if self.admits(node) for name in node.env
        }
        setup = setup._replace(
            environ=declared,
            registry=(registry.entries, options, ()),
            file_digests=(),
            storage_options={},
            on_outpost=True,
        )
        return pack(("outpost", self._remote.address, *setup))

    def request(self, node: Node, inputs: Iterable[bytes], request: tuple[Any, ...]) -> tuple[Any, ...]:
        results = {packed: Result.of(packed) for packed in inputs}
        carried = [
            (p, read_intact(self._state, each) if each.size <= INLINE_BYTES else None) for p, each in results.items()
        ]
        return "outpost job", dict(self._packages_of(node.definition)), carried, request

    def receive(self, outcome: Outcome, dependencies: DependencyChecker) -> Outcome:
        """The outcome as a worker here would have given it, or else one with a RUN_LOCALLY fault."""
        if outcome.report:
            report = Report.of(outcome.report)
            # Where a worker does share a folder, the step's own writes account for how its files now stand.
            edits = [edit for edit in report.changes if _is_seen_here(edit)]
            edited = {edit.path for edit in edits if edit.after not in NO_FILE}
            dependencies.kinds.expect(report.trace)
            for kind, name, state in report.trace:
                if name not in edited and dependencies.kinds.state(kind, name) != state:
                    what = f"the variable {name}" if kind in AccessKind.VARIABLES else name
                    why = f"it reads {what}, which is not the same on the workers"
                    return Outcome(outcome.row, outcome.seconds, b"", Fault(FaultKind.RUN_LOCALLY, why), None)
            # The other machine's clock may differ.
            began = (ended := time.time_ns()) - int(outcome.seconds * 1e9)
            outcome = outcome._replace(report=Report(report.trace, tuple(edits), began=began, ended=ended))
        if outcome.result:
            packed, data = unpack(outcome.result)
            self._keep(packed, data)
            outcome = outcome._replace(result=packed)
        return outcome

    def _keep(self, packed: bytes, data: bytes | None) -> None:
        result = Result.of(packed)
        try:
            if data is not None:
                write_artifact(self._state, result, data)
                return
            remove_replaced(self._state, result)
        except OSError as error:
            raise unwritable(path_of(self._state, result), error) from None
        self._remote.note_uploaded(packed)

    def _packages_of(self, definition: str) -> frozenset[tuple[str, str]]:
        known, waiting = self._packages, [definition]
        while definition not in known:
            part = self._resources.graph.part(waiting[-1])
            if unknown := [child for child in part.children if child not in known]:
                waiting += unknown
            else:
                own = [(part.name.partition("[")[0], part.own)] if part.kind == "package" and part.own else []
                known[waiting.pop()] = frozenset(own).union(*(known[child] for child in part.children))
        return known[definition]


def _is_of_checkout(access: Access) -> bool:
    return access.kind in AccessKind.PATHS and not access.name.startswith("/") and access.state != MISSING


def _is_seen_here(edit: FileChange) -> bool:
    return edit.after in (look(edit.path).signature, look(edit.path, True).signature)
