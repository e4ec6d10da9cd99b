"""Keeps a sink holding the results that its node serves, unless that would overwrite another environment's."""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from posixpath import normpath
from typing import Any

from barca_core.cache.decision import Decision
from barca_core.cache.keys import text
from barca_core.cache.reasons import listed
from barca_core.metadata.exports import exported_in
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Sink
from barca_core.model.results import Result
from barca_core.model.tuples import NamedTuple
from barca_core.scheduler.jobs import Job
from barca_core.scheduler.recorder import RunRecorder
from barca_core.scheduler.run_context import RunContext
from barca_core.scheduler.sink_params import filled, path_with
from barca_core.sinks.owners import SinkOwner, other_environments
from barca_core.sinks.paths import folder_name, is_key_folder, is_url, shared_suffixes, without_password
from barca_core.sinks.state import key_folders, sink_states


class Removal(NamedTuple):
    """The folders of a dataset whose keys are gone."""

    folders: list[str]
    # How many keys the dataset had before the command.
    out_of: int
    # Whether they are too many to delete unasked.
    kept: bool


class SinkExporter:
    """Knows what one sink lacks, and makes the jobs that write it. A run and a dry run both ask here."""

    def __init__(self, context: RunContext, decision: Decision, sink: Sink, recorder: RunRecorder | None) -> None:
        self._plan = plan = context.plan
        usual = plan.project.usual_params and path_with(plan.project.usual_params, plan.project, decision.node, sink)
        self.sink = sink = filled(decision.node, sink, plan.project)
        self._is_shared_with_experiment = bool(usual) and normpath(usual) == normpath(sink.path)
        self.decision = decision
        # A dry run has no recorder, and changes nothing.
        self._recorder = recorder
        self.warnings: list[dict[str, Any]] = []
        self.shown = without_password(sink.path)
        self._registry = context.resources.registry
        self._owner = SinkOwner(plan.project, sink.path)
        self._table = decision.served.table
        keys = decision.served.keys
        places = list(map(keys.names.index, decision.node.nesting))
        # For each row, the text of each dimension, in the order that folders nest.
        self._keys = [tuple([text(key[place]) for place in places]) for key in keys.rows]
        self._shared: list[str] = []
        if places and not sink.path.endswith("/"):
            self._shared = shared_suffixes(keys.names, product(*(map(text, column) for column in keys.load_all())))
        self._exported = plan.metadata.exports.get(decision.node.id, sink.path)
        # The labels that were exported and are keys no more, and the folders that an earlier command kept.
        self._gone = set() if keys.narrowed else self._exported.keys() - set(keys.labels)
        self._has_written = False

    def forecast(self, will_run: bool) -> str:
        """What a run would do to the sink: "write", "skip", or nothing, since it is "current"."""
        if self._is_skipped:
            return "skip"
        if not (will_run or self._due(None) or self._gone or self._plan.goal.sinks):
            return "current"
        self._report(removal := self._removal)
        return "write" if will_run or self._due(None) or (removal.folders and not removal.kept) else "current"

    def job(self, rows: Iterable[int] | None) -> "ExportJob | None":
        """Only a job for all rows removes the keys that are gone."""
        if self._is_skipped:
            return None
        due, whole = self._due(rows), rows is None
        if not due and not (whole and (self._gone or self._has_written or self._plan.goal.sinks)):
            return None
        removal, self._has_written = self._removal, True
        removes = whole and not removal.kept and not self.decision.served.keys.narrowed
        if not due and not (removes and self._folders_before - self._folders):
            self._record([], whole)
            return None
        if not self._claim():
            return None
        items = [(self._keys[row], self._table.results[row]) for row in due]
        self._plan.artifacts.fetch(result for _, result in items)
        node = self.decision.node._replace(sinks=(self.sink,))
        return ExportJob(self, ("export", node, 0, items, self._keys if removes else None, self._shared), due, whole)

    def written(self, job: "ExportJob") -> None:
        self._record(job.rows, job.whole)

    @cached_property
    def _is_skipped(self) -> bool:
        project, forced = self._plan.project, self._plan.goal.sinks
        if forced is not None:
            if forced and self._recorder and self._owner.get():
                self._claim()
            return not forced
        if unchecked := self._unchecked_source():
            self._warn_of_skip(f"--no-checks skips a blocking check of '{unchecked}'. `--sinks` writes it anyway")
            return True
        if self._is_shared_with_experiment:
            self._warn_of_skip("the command has --set, and the path is the same without it. `--sinks` writes it anyway")
            return True
        if is_url(self.sink.path) and project.settings.remote_read_only:
            self._warn_of_skip("it is a URL, and the remote is read-only. `--sinks` writes it anyway")
            return True
        return self._is_anothers(self._owner.get() or self._earlier_owner())

    def _unchecked_source(self) -> str | None:
        """An asset above whose check could have stopped this node, had it run."""
        plan = self._plan
        above = () if plan.goal.runs_checks else plan.graph.cone([self.decision.node.id])
        return next((node.name for node in above if node.id in plan.gates.guarded), None)

    def _claim(self) -> bool:
        """Whether the sink is this environment's now. That is settled before it is written, since a kill may follow."""
        self._is_skipped = self._is_anothers(
            self._owner.claim(self._plan.project.env, take_over=bool(self._plan.goal.sinks))
        )
        return not self._is_skipped

    def _is_anothers(self, owner: str | None) -> bool:
        if owner in (None, self._plan.project.env):
            return False
        self._warn_of_skip(
            f"the environment '{owner}' wrote it last. Put {{env}} in its path to give each environment its own, "
            "or pass `--sinks` to write it anyway and take it over"
        )
        return True

    def _earlier_owner(self) -> str | None:
        """Of a sink from before owners were recorded: another environment that left it as it is, or alone wrote it."""
        states = None
        for other in other_environments(self._plan.project):
            if theirs := exported_in(other.state, self.sink.path):
                states = states or set(self._file_states(range(len(self._keys))))
                if not self._exported or states & theirs:
                    return other.env
        return None

    @cached_property
    def _folders(self) -> set[str]:
        return {folder_name(self.decision.node.nesting, key) for key in self._keys}

    @cached_property
    def _folders_before(self) -> set[str]:
        """The dataset itself is asked, since another checkout may have written it."""
        node, project = self.decision.node, self._plan.project
        if not self.sink.path.endswith("/") or not node.nesting or self.decision.served.keys.narrowed:
            return set()
        return key_folders(self._registry, self.sink, project.root, project.settings.storage_options, len(node.nesting))

    @cached_property
    def _removal(self) -> Removal:
        """Folders of other dimensions than the node's are no keys of this dataset."""
        nesting = self.decision.node.nesting
        before = {folder for folder in self._folders_before if is_key_folder(folder, nesting)}
        gone = sorted(before - self._folders)
        return Removal(gone, len(before), len(gone) > max(1, len(before) / 2) and not self._plan.goal.sinks)

    def _record(self, rows: list[int], whole: bool) -> None:
        exported = self._exported | {self._table.labels[row]: state for row, state in self._states(rows).items()}
        if whole:
            exported = {label: state for label, state in exported.items() if label not in self._gone}
            # This has the next command look at them again.
            self._gone = set(self._removal.folders[: self._removal.kept])
            exported |= dict.fromkeys(self._gone, ("", ""))
            self._report(self._removal)
        if exported != self._exported:
            self._exported = exported
            self._plan.metadata.exports.set(self.decision.node.id, self.sink.path, exported)

    def _report(self, removal: Removal) -> None:
        keys = [folder.rstrip("/") for folder in removal.folders]
        which = f"{len(keys):,} of its {removal.out_of:,} keys ({listed(keys)})"
        if removal.kept:
            message = f"keeps {which}, which '{self.decision.node.name}' no longer has. `--sinks` deletes them"
            self._warn("sink_kept", message, keys=len(keys))
        elif keys:
            self._warn("sink_removed", f"{'lost' if self._recorder else 'would lose'} {which}", keys=len(keys))

    def _warn_of_skip(self, why: str) -> None:
        self._warn("sink_skipped", f"is left alone, since {why}")

    def _warn(self, kind: str, text: str, **details: Any) -> None:
        message = f"the sink '{self.shown}' {text}"
        warning = {"kind": kind, "node": self.decision.node.id, "sink": self.shown, **details, "message": message}
        if not self._recorder:
            self.warnings.append(warning)
        # A node that is planned again gets a new exporter.
        elif warning not in self._recorder.warnings:
            self._recorder.warn(**warning)

    def _due(self, rows: Iterable[int] | None) -> list[int]:
        """Those of these rows, or of all, whose results the sink doesn't hold."""
        table = self._table
        states = self._states(
            [row for row in (range(len(table.labels)) if rows is None else rows) if table.results[row]]
        )
        return [row for row, state in states.items() if not state[1] or self._exported.get(table.labels[row]) != state]

    def _states(self, rows: list[int]) -> dict[int, tuple[str, str]]:
        """For each row, what the sink should hold, and how its files stand."""
        options = repr((self.sink.serializer, self.sink.partition_by, self.sink.rows_per_file))
        return {
            row: (digest_of(Result.of(self._table.results[row]).digest, options), state)
            for row, state in zip(rows, self._file_states(rows), strict=True)
        }

    def _file_states(self, rows: Iterable[int]) -> list[str]:
        project, nesting, shared = self._plan.project, self.decision.node.nesting, set(self._shared)
        if not (keys := [self._keys[row] for row in rows]):
            return []
        options = project.settings.storage_options
        return sink_states(self._registry, self.sink, project.root, options, nesting, keys, shared)


class ExportJob(Job):
    """A job that writes some rows to a sink. One that is `whole` is the last, and may remove keys that are gone."""

    exports = True

    def __init__(self, exporter: SinkExporter, request: tuple[object, ...], rows: list[int], whole: bool) -> None:
        super().__init__(request, exporter.decision.node, weight=1, lock=f"sink {exporter.sink.path}")
        self.exporter = exporter
        self.rows = rows
        self.whole = whole
