"""The files behind a path that native code is given: one file, all those in a folder, or a glob's matches."""

import os
from collections.abc import Callable, Iterator

from barca_core.tracking.python_io import pattern_name
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.states import MISSING, locate, look


def local_paths(given: object) -> Iterator[str]:
    """The local paths in an argument, which may be a path, a URL, an open file or a list of those."""
    for item in given if isinstance(given, list | tuple) else (given,):
        if isinstance(item, str | os.PathLike):
            text = os.fsdecode(item)
            if text.startswith("file://"):
                from urllib.parse import unquote

                text = unquote(text.removeprefix("file://").removeprefix("localhost"))
            if text and "://" not in text and "\0" not in text:
                yield os.path.expanduser(text)


def expand(recorder: Recorder, path: str, globs: bool = True, kind: str = "glob") -> Iterator[tuple[str, str]]:
    """The kind and name of each read."""
    from barca_core.tracking.patterns import Pattern, escape, is_pattern

    if globs and is_pattern(path):
        patterns = [path]
        if os.path.isfile(path) and (name := recorder.names.of(path)):
            yield "file", name
    elif name := recorder.names.of(path):
        patterns = [os.path.join(escape(path), "**")] if os.path.isdir(path) else []
        yield "exists" if patterns else "file", name
    else:
        return
    for text in patterns:
        if name := pattern_name(recorder, text):
            yield kind, name
            pattern = Pattern(recorder.root, kind, name)
            folder = os.path.relpath(pattern.folder) if text.startswith("..") else pattern.folder
            for member in pattern.members():
                if not member.endswith("/"):
                    if file := recorder.names.of(os.path.join(folder, member)):
                        yield "file", file
                elif pattern.parts[-1] != "**" and "**" not in pattern.parts:
                    patterns.append(os.path.join(escape(os.path.join(folder, member)), "**"))


def read_source(recorder: Recorder, given: object, globs: bool = False) -> None:
    places, own = recorder.places()
    if (places or recorder.tracks) and (paths := list(local_paths(given))) and recorder.stack.caller():
        for path in paths:
            for kind, name in expand(recorder, path, globs, "glob-all" if globs else "glob"):
                recorder.read_for(places, own and recorder.tracks, kind, name, lazy=kind.startswith("glob"))


def write_target(recorder: Recorder, given: object) -> Callable[[], None]:
    """Note a file or folder that is about to be written. The result, called afterwards, finds a folder's new files."""
    names = list(filter(None, map(recorder.written_name, local_paths(given))))
    before: dict[str, str] = {}
    for name in names:
        recorder.write(name)
        before.update(_tree(recorder.root, name))

    def find_files() -> None:
        after = {file: signature for name in names for file, signature in _tree(recorder.root, name)}
        for file in before.keys() | after.keys():
            if before.get(file) != after.get(file):
                recorder.write(file, before=before.get(file, MISSING))

    return find_files


def _tree(root: str, name: str) -> Iterator[tuple[str, str]]:
    top = locate(root, name)
    for folder, folders, files in os.walk(top):
        folders[:] = (each for each in folders if each != ".barca")
        for entry in (*folders, *files):
            path = os.path.join(folder, entry)
            yield os.path.normpath(name + path[len(top) :]), look(path)[0]
