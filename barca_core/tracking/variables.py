"""Sees which environment variables the user's code reads."""

from collections.abc import Iterator
from types import FrameType
from typing import Any

from barca_core.model.results import AccessKind
from barca_core.plugin.tracking import Afterwards, LibraryCall
from barca_core.plugin.unmocked import os
from barca_core.tracking.recorder import Readers, Recorder
from barca_core.tracking.stack import Place, package_of, vocabulary

# The methods of `os.environ`, and `os.getenv`.
_MAPPING = ("os", "collections", "_collections_abc")
_MAPPING_READS = frozenset(("getenv", "getenvb", "get", "__contains__", "__getitem__", "pop", "setdefault"))
# Libraries whose job is to read the variables that the user names.
_AGENTS = frozenset(("string", "decouple", "environs", "environ", "envparse", "omegaconf", "starlette", "jinja2"))


class VariableTracker:
    """Tells the recorder of the look-ups in `os.environ` that are made at the user's request."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # The very objects that the latest iteration yielded, and the look-ups that were made with them.
        self._listed: dict[Any, Any] = {}
        self._fetched: list[tuple[str, Readers]] = []
        # Where each variable that project code has set came from, such as a call of `load_dotenv()`.
        self._setters: dict[str, list[Place]] = {}

    def install(self) -> None:
        for name, handler in (("__getitem__", self._read), ("__setitem__", self._set), ("__iter__", self._iterate)):
            self._recorder.wrap(type(os.environ), name, handler)

    def _iterate(self, call: LibraryCall) -> Afterwards:
        def listing(original: Iterator[Any]) -> Iterator[Any]:
            keys = list(original)
            self._recorder.observe(self._list, keys)
            yield from keys

        return lambda: setattr(call, "result", listing(call.result))

    def _read(self, call: LibraryCall) -> None:
        key = call.argument(1, "key")
        caller = self._recorder.caller()
        if caller is None or not isinstance(key, str | bytes):
            return
        name = os.fsdecode(key)
        beyond = [f for f in caller.through if package_of(f) not in _MAPPING or f.f_code.co_name not in _MAPPING_READS]
        if beyond:
            reader = beyond[0]
            if package_of(reader) in _MAPPING or self._listed.get(key) is key:
                return
            on_request = package_of(reader) in _AGENTS or reader.f_code.co_name == "expandvars"
            if not (
                on_request or _was_handed(caller.through, reader) or (caller.user and self._is_given(name, beyond))
            ):
                return
        elif name.startswith(self._recorder.library_variables) and not (
            caller.user and name in caller.user.f_code.co_consts
        ):
            return
        elif self._listed.pop(key, None) is key:
            self._fetched.append((name, self._recorder.readers()))
            return
        self._read_named(name)

    def _is_given(self, name: str, library: list[FrameType]) -> bool:
        """Whether a library has the name from the project: in an argument, or from a setting like `envvar="NAME"`."""
        if _is_argument(name, library[-1].f_locals):
            return True
        if any(name in frame.f_code.co_consts for frame in library):
            return False
        from barca_core.project.credentials import is_credential

        spellings = (f"={space}{quote}{name}{quote}" for space in ("", " ") for quote in "\"'")
        return (
            not is_credential(name)
            and self._recorder.stack.mentions(name)
            and any(map(self._recorder.stack.mentions, spellings))
        )

    def _read_named(self, name: str) -> None:
        self._recorder.read_variable(name)
        if name in self._setters:
            self._recorder.replay(self._setters[name])

    def _set(self, call: LibraryCall) -> None:
        key = call.argument(1, "key")
        if isinstance(key, str | bytes) and (places := self._recorder.readers().places):
            self._setters[os.fsdecode(key)] = places[:1]

    def _list(self, keys: list[Any]) -> None:
        self._settle()
        self._listed = {key: key for key in keys}
        caller = self._recorder.caller()
        if caller and caller.user and all(package_of(frame) in _MAPPING for frame in caller.through):
            for prefix in _prefixes(caller.user):
                self._recorder.read_variable(prefix + "*", AccessKind.VARIABLES_LIKE)
        if caller and caller.user and _names_environ(caller.user):
            from barca_core.tracking.copies import taken_from_copy

            for name in taken_from_copy(self._recorder.stack, caller.user):
                self._read_named(name)
        if self._settle not in (at_end := self._recorder.step.at_end):
            at_end.append(self._settle)

    def _settle(self) -> None:
        """A loop that picks out some variables reads them. One that takes most is making a copy."""
        if len(self._fetched) <= len(self._listed):
            for name, readers in self._fetched:
                self._recorder.read_variable(name, readers=readers)
        self._listed, self._fetched = {}, []


def _was_handed(frames: list[FrameType], reader: FrameType) -> bool:
    """Whether a library calls `os.getenv` or the like without naming it, as it does a `default_factory`."""
    place = frames.index(reader)
    function = frames[place - 1].f_code.co_name if place else ""
    return function in ("getenv", "get") and {function, "environ"}.isdisjoint(reader.f_code.co_names)


def _names_environ(frame: FrameType) -> bool:
    """A comprehension may have a frame of its own, and is handed what it goes through by the one around it."""
    around = frame.f_back if frame.f_code.co_varnames[:1] == (".0",) else None
    return any("environ" in each.f_code.co_names for each in (frame, around) if each)


def _prefixes(frame: FrameType) -> list[str]:
    """What a function that goes through all the variables may be picking them by."""
    names, texts = vocabulary(frame.f_code)
    if "startswith" not in names:
        return []
    values = (*texts, *frame.f_locals.values(), *map(frame.f_globals.get, names))
    return [value for value in values if type(value) is str and value.isidentifier() and value.isupper()]


def _is_argument(name: str, arguments: dict[str, Any]) -> bool:
    texts = (value for value in arguments.values() if type(value) is str)
    return any(f"${name}" in text or f"${{{name}" in text for text in texts)
