"""The worker's handle on all this: `install` and `start` once, then `begin` and `end` around each step."""

import os
import sys
from _thread import get_ident
from collections.abc import Iterable, Mapping, Sequence
from time import time_ns
from typing import IO, Any

from barca_core.host.registry import Registry
from barca_core.model.messages import NO_STEP
from barca_core.model.nodes import Module, Node
from barca_core.model.results import FileDigest
from barca_core.tracking.forks import Forks
from barca_core.tracking.imports import Imports
from barca_core.tracking.python_io import PythonIO
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.states import UNSTABLE, VARIABLES, locate, look
from barca_core.tracking.step import MAY_WRITE, WRITES, Opened, Reads, Report, Step, Write, merge
from barca_core.tracking.variables import Variables

__all__ = ["NOTHING", "Report", "Tracker"]

NOTHING = Report()
# Only a value of at most this many parts is searched for paths, since every step pays for the search.
_MOST_PARTS = 32
# Each step inherits all that a memo has read so far, so without a fresh start the traces would grow quadratically.
_MOST_REMEMBERING_STEPS = 64


class Tracker:
    def __init__(self, root: str, registry: Registry) -> None:
        self._recorder = Recorder(root, registry)
        self._forks = Forks(self._recorder)
        # By node, for as long as nothing more is remembered: what it inherits, and its report if it adds nothing.
        self._inherited: dict[str, Reads] = {}
        self._plain_reports: dict[str, Report] = {}
        self._began_ns = 0
        self._remembering_steps = 0

    @property
    def fit_for(self) -> int:
        return self._recorder.fit_for

    def fork(self) -> int:
        """`os.fork`, between steps. The child is a worker in its own right, and keeps what imports have read."""
        return self._forks.fork_worker()

    def learn(self, file_digests: Iterable[FileDigest]) -> None:
        """Take in digests that another worker has taken and reported."""
        self._recorder.disk.known.update(((each.path, each.signature), each.digest) for each in file_digests)

    def install(self) -> None:
        """Before any library is imported, since one may keep its own reference to a function that is replaced."""
        recorder = self._recorder
        for part in (Imports(recorder), PythonIO(recorder), Variables(recorder), self._forks):
            part.install()

    def start(
        self,
        environ: Mapping[str, str],
        modules: Sequence[Module],
        ignore_env: Sequence[str],
        known: Sequence[FileDigest],
    ) -> None:
        self._recorder.start(environ, modules, ignore_env, known)

    def holds_user_code(self) -> bool:
        """Whether a module has been imported that belongs neither to Python nor to an installed package."""
        imports = Imports(self._recorder)
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
        return any(
            isinstance(path, str) and os.path.isfile(path) and imports.is_users(name, path)
            for name, path in files.items()
        )

    def begin(self, node: Node | None) -> None:
        """Start to watch a step, or with None the export of a sink."""
        recorder = self._recorder
        if recorder.newly_held:
            recorder.quietly(self._review_held, recorder.step)
        recorder.node, recorder.in_sink, recorder.current, recorder.step_thread = node, not node, None, get_ident()
        self._began_ns = time_ns()
        if node and (node.files or (node.holders and recorder.held)):
            recorder.quietly(self._prepare, node)

    def report_to(self, spool: IO[bytes], node: Node | None) -> None:
        """This process is a child of the node's step, whose worker reads the spool."""
        self._forks.spool, self._recorder.node = spool, node
        self._forks.in_child()

    def adopt(self, report: Sequence[Any]) -> None:
        """Count what a `parallel` branch did in another worker as the running step's."""
        self._recorder.quietly(self._adopt, *report)

    def end(self, value: object, failed: bool = False) -> Report:
        recorder, node = self._recorder, self._recorder.node
        # A thread that outlives the step must not add to it while it is summed up.
        recorder.active = False
        try:
            if self._forks.spool:
                self._forks.drain()
            if node and (texts := _dotted_texts(value)) and recorder.tracks:
                from barca_core.tracking.returned import note_texts

                note_texts(recorder, texts, self._began_ns, bool(node.inputs))
            if recorder.current or recorder.imported:
                return self._report(recorder.step, value, failed)
            if not node or failed or not (node.holders and recorder.held):
                return NOTHING
            if node.id not in self._plain_reports:
                self._plain_reports[node.id] = self._report(recorder.step, value, failed)
            return self._plain_reports[node.id]
        finally:
            recorder.node, recorder.in_sink, recorder.current, recorder.active = None, False, None, True

    def _prepare(self, node: Node) -> None:
        recorder = self._recorder
        for kind, name in self._inherit(node):
            if kind == "database":
                path = locate(recorder.root, name)
                recorder.step.open(path, Opened(name, MAY_WRITE, look(path, True)[0], "", True))
        if node.files and node.traits.cached:
            from barca_core.tracking.sources import expand

            for pattern in node.files:
                for kind, name in expand(recorder, pattern):
                    recorder.read_for([], True, kind, name)

    def _inherit(self, node: Node) -> Reads:
        if node.id not in self._inherited:
            reads = self._inherited[node.id] = {}
            for (file, line), held in self._recorder.held.items() if node.holders else ():
                if node.holds(file, line):
                    for key, state in held.items():
                        merge(reads, key, state)
        return self._inherited[node.id]

    def _adopt(self, trace: Sequence[Any], edits: Sequence[Any], file_digests: Sequence[Any]) -> None:
        recorder = self._recorder
        step = recorder.step
        for kind, name, state in trace:
            if kind not in ("wrote", "changed") and (kind in VARIABLES or not step.made(locate(step.root, name))):
                merge(step.reads, (kind, name), state)
        for path, before, _after, how, *_ in edits:
            if name := recorder.names.of(path):
                if how == "place":
                    step.open(path, Opened(name, WRITES, before, "", True))
                else:
                    step.write(path, Write(name, how, before, True))
        recorder.disk.learn(FileDigest(*file_digest) for file_digest in file_digests)

    def _report(self, step: Step, value: object, failed: bool) -> Report:
        recorder, node = self._recorder, self._recorder.node
        for finish in (*step.at_end, *recorder.before_report):
            finish()
        step.review()
        self._review_held(step)
        wanted = node is not None and node.traits.cached and not failed
        if node is not None and wanted and node.track_reads:
            for key, state in (*self._inherit(node).items(), *recorder.imported.items()):
                path = locate(step.root, key[1])
                if key[0] != "database":
                    merge(step.reads, key, state)
                    if key[0] == "file" and path in step.writes and not step.made(path):
                        step.signatures.setdefault(path, state)
                elif path in step.opened:
                    step.opened[path] = step.opened[path]._replace(owned=True)
        edits = step.edits(by_sink=node is None)
        accesses = list(step.accesses(edits, recorder.tracks)) if wanted else []
        if wanted and recorder.tracks:
            accesses += step.results(edits, value)
        return Report(tuple(sorted(accesses)), tuple(edits.values()), recorder.disk.take_file_digests())

    def _review_held(self, step: Step) -> None:
        """Later steps inherit no temporary file, and no content that changed under its reader."""
        recorder = self._recorder
        if recorder.node and any(recorder.remembers(place) for place, _ in recorder.newly_held):
            self._remembering_steps += 1
            if self._remembering_steps >= _MOST_REMEMBERING_STEPS:
                recorder.fit_for = NO_STEP
        for place, key in recorder.newly_held:
            kind, path = key[0], locate(step.root, key[1])
            if kind not in VARIABLES and step.writes and step.is_transient(path):
                recorder.held[place].pop(key, None)
            elif kind == "file" and step.has_changed(path, recorder.held[place][key]):
                recorder.held[place][key] = UNSTABLE
            self._inherited.clear()
            self._plain_reports.clear()
        recorder.newly_held.clear()


def _dotted_texts(value: object) -> list[str]:
    """The parts of a small value that may be paths."""
    texts = []
    parts: list[Any] = [value]
    for part in parts:
        kind = type(part)
        if kind is str:
            if "." in part or "/" in part:
                texts.append(part)
        elif kind is dict or kind is list or kind is tuple:
            if len(parts) + len(part) <= _MOST_PARTS:
                parts += part.values() if kind is dict else part
        elif kind is not int and kind.__name__ == "PosixPath":
            texts.append(str(part))
    return texts
