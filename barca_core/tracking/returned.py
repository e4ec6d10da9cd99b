"""What the texts in a step's value show: a file that native code or a child process left, or a module's name."""

import re
from io import FileIO
from itertools import islice
from typing import Any

from barca_core.model.nodes import Node
from barca_core.model.results import MISSING, AccessKind, WriteMode
from barca_core.plugin.files import locate, look
from barca_core.plugin.unmocked import os
from barca_core.tracking.accesses import FEW_ITEMS, Write, paths_in
from barca_core.tracking.libraries import expand
from barca_core.tracking.recorder import THE_STEP, ReadNote, Recorder

# File times can lag the clock by a tick.
_TICK_NS = 10_000_000
_LONGEST_PATH = 1024
_MODULE_IN_REPR = r"<(?:class ')?([\w.]+)\.\w+(?:'>| object)"
# Only a value of at most this many parts is searched for paths, since every step pays for the search.
_MOST_PARTS = 32


def note_value(recorder: Recorder, node: Node, value: object, began_ns: int) -> None:
    if texts := _dotted_texts(value):
        _note_texts(recorder, texts, began_ns, bool(node.inputs))
    if node.freshness == "manual" and node.inputs:
        _note_handed_on(recorder, value)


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


def _note_texts(recorder: Recorder, texts: list[str], began_ns: int, has_inputs: bool) -> None:
    # A path that is only passed on may have been written by its producer a moment ago.
    since = began_ns - (0 if has_inputs else _TICK_NS)
    for text in texts:
        if "<" in text:
            _note_modules(recorder, set(re.findall(_MODULE_IN_REPR, text)))
        elif len(text) < _LONGEST_PATH and (st := look(text).stat) and st.st_ctime_ns > since:
            _note_written(recorder, text)


def _note_handed_on(recorder: Recorder, value: object) -> None:
    """A pin outlasts the input whose path it hands on, so it has to know what the files there held."""
    for path in paths_in(value, recorder.root, FEW_ITEMS):
        if not f"{recorder.root}/".startswith(os.path.join(path, "")) and os.path.exists(path):
            for kind, name in list(islice(expand(recorder.names, path, globs=False), FEW_ITEMS)):
                if kind == AccessKind.FILE and locate(recorder.root, name) not in recorder.step.writes:
                    recorder.read_for(THE_STEP, kind, name)
                    recorder.note(ReadNote(THE_STEP, AccessKind.RETURNED, name, ""))


def _note_modules(recorder: Recorder, names: set[str]) -> None:
    """The repr of a class has its module's name in it, so the value holds only while that file stays."""
    for module in recorder.stack.modules.values() if names else ():
        if module.name in names:
            recorder.read_for(THE_STEP, AccessKind.EXISTS, module.path)


def _note_written(recorder: Recorder, text: str) -> None:
    if name := recorder.names.of(text):
        step, path = recorder.step, locate(recorder.root, name)
        is_seen = path in step.writes or path in step.opened or path in step.signatures
        if not is_seen and not _is_database(path):
            step.write(Write(name, WriteMode.WHOLE, MISSING, True))


def _is_database(path: str) -> bool:
    """Later steps may change one just as invisibly, and then the pipeline would never settle."""
    try:
        with FileIO(path) as file:
            start = file.read(16)
    except OSError:
        return False
    return start.startswith(b"SQLite format") or start[8:12] == b"DUCK"
