"""What a step inherits from the imports and the memos that it reaches."""

from barca_core.model.messages import NO_STEP
from barca_core.model.nodes import Node
from barca_core.model.results import UNSTABLE, AccessKind, Report
from barca_core.plugin.files import locate
from barca_core.tracking.accesses import States, merge
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.stack import Place

# Each step inherits all that a memo has read so far, so without a fresh start the traces would grow quadratically.
_MOST_REMEMBERING_STEPS = 64


class Inheritance:
    """Sorts the reads that the recorder holds for places in the code, by the nodes that reach those places."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # By node, for as long as nothing more is remembered: what it inherits, and its report if it adds nothing.
        self._inherited: dict[str, States] = {}
        self.plain_reports: dict[str, Report] = {}
        self._remembering_steps = 0

    def of(self, node: Node) -> States:
        if node.id not in self._inherited:
            reads = self._inherited[node.id] = {}
            for place, held in self._recorder.held.items() if node.holders else ():
                if node.holds(place.file, place.line):
                    for key, state in held.items():
                        merge(reads, key, state)
        return self._inherited[node.id]

    def shared_places(self, node: Node) -> list[Place]:
        """Keys that run as a loop may keep what they read in any value that remembers, and not only in a memo."""
        places = [Place(file, first) for file, first, _ in node.holders] if node.isolation == "node" else []
        return list(filter(self._recorder.remembers, places))

    def review(self) -> None:
        """Later steps inherit no temporary file, and no content that changed under its reader."""
        recorder, step = self._recorder, self._recorder.step
        if recorder.node and any(recorder.remembers(place) for place, _ in recorder.newly_held):
            self._remembering_steps += 1
            if self._remembering_steps >= _MOST_REMEMBERING_STEPS:
                recorder.fit_for = NO_STEP
        for place, (kind, name) in recorder.newly_held:
            path, held = locate(step.root, name), recorder.held[place]
            if kind in AccessKind.PATHS and step.writes and step.is_transient(path):
                held.pop((kind, name), None)
            elif kind == AccessKind.FILE and step.has_changed(path, held[kind, name]):
                held[kind, name] = UNSTABLE
            self._inherited.clear()
            self.plain_reports.clear()
        recorder.newly_held.clear()
