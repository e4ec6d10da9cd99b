"""Sums a step up as its report, and counts what other reports say as the step's own."""

from collections.abc import Sequence
from typing import Any

from barca_core.model.nodes import Node
from barca_core.model.results import MISSING, UNSTABLE, Access, AccessKind, FileChange, Report, WriteMode
from barca_core.model.table_use import EVERY_TABLE
from barca_core.plugin.files import locate
from barca_core.plugin.tracking import DatabaseUse
from barca_core.tracking.accesses import OpenFile, StepAccesses, Write, merge
from barca_core.tracking.inheritance import Inheritance
from barca_core.tracking.kernel.tracker import KernelTracker
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.services import is_store

NOTHING = Report()


class StepReporter:
    """Turns what the recorder has noted of the running step, and what the step inherits, into accesses and changes."""

    def __init__(self, recorder: Recorder, inheritance: Inheritance, kernel: KernelTracker) -> None:
        self._recorder, self._inheritance, self._kernel = recorder, inheritance, kernel

    def report(self, value: object, *, failed: bool) -> Report:
        """Once the step has ended."""
        recorder, node, plain = self._recorder, self._recorder.node, self._inheritance.plain_reports
        if recorder.current or recorder.lasting:
            return self._report(recorder.step, value, failed)
        if not node or failed or not (node.holders and recorder.held):
            return NOTHING
        if node.id not in plain:
            plain[node.id] = self._report(recorder.step, value, failed)
        return plain[node.id]

    def adopt(self, report: Sequence[Any]) -> None:
        """Count what a `parallel` branch did in another worker as the running step's."""
        self._recorder.quietly(self._adopt, Report.of(report))

    def reads_so_far(self) -> tuple[Access, ...]:
        """Those of the running step, without the files that it writes. Any thread may ask."""
        recorder = self._recorder
        return recorder.observe(self._reads_so_far) or () if recorder.tracks else ()

    def _reads_so_far(self) -> tuple[Access, ...]:
        recorder, step = self._recorder, self._recorder.step
        reads = {**self._inheritance.of(recorder.node), **step.reads} if recorder.node else {}
        for path, file in step.opened.copy().items():
            if file.use is not DatabaseUse.WRITES:
                reads[AccessKind.MTIME, file.name] = recorder.files.state(AccessKind.MTIME, path)
        accesses = (Access(kind, name, state) for (kind, name), state in reads.items())
        return tuple(
            a for a in accesses if a.kind not in AccessKind.PATHS or locate(step.root, a.name) not in step.writes
        )

    def repeat_reads(self, reads: Sequence[Access]) -> bool:
        """Count an earlier attempt's reads as the running step's, if they all still hold."""

        def holds(access: Access) -> bool:
            return (
                access.state != UNSTABLE and self._recorder.kind(access.kind).states([access.name])[0] == access.state
            )

        if held := self._recorder.quietly(lambda: all(map(holds, reads))):
            self.adopt(Report(tuple(reads)))
        return bool(held)

    def _adopt(self, report: Report) -> None:
        recorder = self._recorder
        step = recorder.step
        for kind, name, state in report.trace:
            is_own_work = kind in AccessKind.PATHS and step.made(locate(step.root, name))
            if kind == AccessKind.DATABASE:
                step.use_tables({EVERY_TABLE}, set())
            if (
                kind not in (AccessKind.TABLES, AccessKind.RETURNED, AccessKind.WROTE, AccessKind.CHANGED)
                and not is_own_work
            ):
                merge(step.reads, (kind, name), state)
        for change in report.changes:
            if written := recorder.names.of(change.path):
                if change.mode == WriteMode.IN_PLACE:
                    step.open(OpenFile(written, DatabaseUse.WRITES, change.before, "", True))
                else:
                    step.write(Write(written, change.mode, change.before, True))
        recorder.files.learn(*report.file_digests)

    def _report(self, step: StepAccesses, value: object, failed: bool) -> Report:
        recorder, node = self._recorder, self._recorder.node
        step.review()
        if recorder.newly_held:
            self._inheritance.review()
        wanted = node is not None and node.traits.cached and not failed
        if node and wanted and (node.holders or recorder.lasting):
            self._inherit(step, node)
        changes = step.changes(by_sink=node is None) if step.writes or step.opened else {}
        tables = _note_tables(step, changes)
        accesses = list(step.accesses(changes, recorder.tracks)) if wanted else []
        if wanted and recorder.tracks:
            accesses += [Access(AccessKind.TABLES, tables, "")] if tables else ()
            accesses += step.results(changes, value) if changes else ()
        if node:
            accesses = [each for each in accesses if self._counts(each, node)]
        unwatched = ""
        if step.unwatched and wanted:
            unwatched = f"{', '.join(sorted(step.unwatched))}, since {self._kernel.obstacle or 'its memory is closed'}"
        made = (*changes.values(), *step.idle_changes(changes)) if step.opened else tuple(changes.values())
        return Report(tuple(sorted(accesses)), made, recorder.files.take_file_digests(), unwatched)

    def _inherit(self, step: StepAccesses, node: Node) -> None:
        inherited = self._inheritance.of(node)
        if not node.track_reads:
            step.reads.update(read for read in inherited.items() if read[0][0] in AccessKind.PARAMS)
            return
        for (kind, name), state in (*inherited.items(), *self._recorder.lasting.items()):
            path = locate(step.root, name)
            if kind != AccessKind.DATABASE:
                merge(step.reads, (kind, name), state)
                if kind == AccessKind.FILE and path in step.writes and not step.made(path):
                    step.signatures.setdefault(path, state)
            elif path in step.opened:
                step.opened[path] = step.opened[path]._replace(owned=True)

    def _counts(self, access: Access, node: Node) -> bool:
        kind, name, _ = access
        if node.external is False and kind in AccessKind.EXTERNALS:
            return False
        if kind in AccessKind.PATHS or kind == AccessKind.RETURNED:
            return not self._recorder.names.is_ignored(name)
        return not (kind == AccessKind.SERVICE and is_store(name, self._recorder.stores))


def _note_tables(step: StepAccesses, changes: dict[str, FileChange]) -> str:
    """The step's use of tables, or "". It is also put into the changes of its databases."""
    in_place = [change for change in changes.values() if change.mode == WriteMode.IN_PLACE]
    # Connecting to a missing database makes an empty one, and writes no table.
    tables = step.table_use(wrote=any(change.before != MISSING for change in in_place))
    if not (tables and step.opened):
        return ""
    changes.update((each.path, each._replace(tables=tables)) for each in in_place if each.path in step.opened)
    return tables
