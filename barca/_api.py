"""The commands, for Python programs. Each call reads the project afresh, from the root or any folder below it."""

import os
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, overload

from barca_core.model import markers
from barca_core.model.errors import BarcaError as BarcaError
from barca_core.model.errors import UsageError

if TYPE_CHECKING:
    from barca_core.service.requests import Request
    from barca_core.service.session import Session

File = str | os.PathLike[str]
# A node's function, or its name.
Target = str | Callable[..., Any]
T = TypeVar("T")
Partition = str | Mapping[str, Any] | None


class RunOptions(TypedDict, total=False):
    """The keywords of `get` and `run`."""

    refresh: Sequence[str] | None
    refresh_all: bool
    cascade: bool
    partition: Partition
    batch: int | str | Sequence[str] | Mapping[str, int | str] | None
    # True for `--sinks`, and False for `--no-sinks`.
    sinks: bool | None
    # True for the configured server, or a URL.
    server: bool | str
    env: str | None
    checks: bool
    limit: int | None
    as_of: str | date | None
    # By dotted name, as for `--set`.
    params: Mapping[str, Any] | None


_ACCEPTED: dict[str, tuple[tuple[type, ...], str]] = {
    "refresh": ((str, list, tuple, set), 'Give names, as in refresh=["orders"], or pass refresh_all=True.'),
    "refresh_all": ((int,), "Give True or False. To name assets, use refresh=."),
    "cascade": ((int,), "Give True or False."),
    "partition": ((str, list, tuple, Mapping), 'Give "region=emea,apac" or {"region": ["emea", "apac"]}.'),
    "batch": ((int, str, list, tuple, Mapping), 'Give a size, "all", "none" or {"node": size}.'),
    "sinks": ((bool,), "Give True to write every sink, or False to write none."),
    "server": ((bool, str), "Give a URL, or True for the configured server."),
    **dict.fromkeys(("at", "old", "new"), ((str,), "Give a run's id, a tag or a run hash.")),
    "env": ((str,), "Give the name of an environment."),
    "params": ((Mapping,), 'Give values by name, as in params={"train.lr": 0.2}.'),
    "checks": ((int,), "Give True or False."),
    "limit": ((int,), "Give a number of keys, 1 or more."),
    "as_of": ((str, date), 'Give a date, a datetime or text like "2025-03-01T06:00".'),
}


@overload
def get(
    target_or_file: Callable[..., Coroutine[Any, Any, T]],
    *files: File,
    at: str | None = None,
    **options: Unpack[RunOptions],
) -> T: ...
@overload
def get(target_or_file: Callable[..., T], *files: File, at: str | None = None, **options: Unpack[RunOptions]) -> T: ...
@overload
def get(target_or_file: File, *files: File, at: str | None = None, **options: Unpack[RunOptions]) -> Any: ...
def get(target_or_file: File | Target, *files: File, at: str | None = None, **options: Unpack[RunOptions]) -> Any:
    """Bring an asset up to date and return its value; for a partitioned one, a dict of label to value.

    Given a file, it does so for every asset in it and returns the last one's value. Given "a,b", it returns a dict.
    With `at`, it returns that earlier version and runs nothing.
    """
    return _execute("get", (target_or_file, *files), options, at=at)


def run(target: Target, *files: File, **options: Unpack[RunOptions]) -> Any:
    """Run a task and return its value."""
    return _execute("run", (target, *files), options)


def plan(
    *files: File, partition: Partition = None, env: str | None = None, as_of: str | date | None = None
) -> dict[str, Any]:
    """What `barca plan` prints: every step, in phases."""
    from barca_core.service import listing

    _check(partition=partition, as_of=as_of)
    with _session(files, env) as session:
        session.set_clock(_text(as_of))
        return listing.plan(session, _partition(partition))


def stats(target: Target, *files: File, env: str | None = None) -> dict[str, Any]:
    """What `barca stats` prints: how often a node has run, and how long it took."""
    from barca_core.service.history import stats

    with _session(files, env) as session:
        return stats(session, _name_of(target, session))


def history(limit: int | None = 10, *, env: str | None = None) -> list[dict[str, Any]]:
    """The latest runs, newest first. A limit of None gives all of them."""
    from barca_core.service.history import history

    if limit is not None and (type(limit) is not int or limit < 0):
        raise UsageError(f"history: the limit {limit!r} is not valid.", "Give a whole number, or None for all runs.")
    with _session((), env) as session:
        return list(history(session, limit)["runs"])


def _execute(
    command: Literal["get", "run"],
    words: Sequence[Any],
    options: RunOptions,
    *,
    at: str | None = None,
    inputs_only: bool = False,
) -> Any:
    from barca_core.cli.progress import Progress
    from barca_core.service.call import targets_and_files
    from barca_core.service.objects import reader_for, show_objects
    from barca_core.service.running import execute

    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"{command}() got an unexpected keyword argument '{min(unknown)}'")
    _check(**options, at=at)
    _refuse_at_import(command)
    session = _session((), options.get("env"))
    reader = ""
    if callable(words[0]):
        session.files = _words(words[1:])
        targets = [_name_of(words[0], session)]
        reader = reader_for(session.host.registry, _returned(words[0]))
    else:
        targets, session.files = targets_and_files(command, _words(words), session.host)
    show = partial(show_objects, reader=reader)
    request = _request(command, targets, options, session)._replace(inputs_only=inputs_only)
    progress = Progress(explain=False, agent=False, quiet=True)
    with session:
        session.prompt = progress.prompt if sys.stdin and sys.stdin.isatty() else None
        if server := options.get("server"):
            from barca_core.service.fetching import execute_on_server, get_at_on_server

            url = None if server is True else server
            if at is None:
                report, error = execute_on_server(session, url, request, progress, reader)
            else:
                report, error = get_at_on_server(session, url, request, at, reader), None
        elif at is not None:
            from barca_core.service.versions import get_at

            report, error = get_at(session, request, at, show), None
        else:
            report, error = execute(session, request, progress, show=show)
    if error:
        if error.traceback:
            error.add_note(f"\nIn the step:\n{error.traceback}")
        raise error from None
    if "targets" in report:
        return {name: entry["final_output"] for name, entry in report["targets"].items()}
    return report["final_output"]


def _request(
    command: Literal["get", "run"], targets: Sequence[str], options: RunOptions, session: "Session"
) -> "Request":
    """A keyword that is None has its default."""
    from barca_core.service.requests import Request

    given: dict[str, Any] = {keyword: value for keyword, value in options.items() if value is not None}
    refresh = given.get("refresh") or ()
    return Request(
        command,
        targets,
        refresh=refresh.split(",") if isinstance(refresh, str) else refresh,
        refresh_all=given.get("refresh_all", False),
        cascade=given.get("cascade", True),
        partition=_partition(given.get("partition")),
        batch=_batch(given.get("batch")),
        every_key=True,
        triggered_by="api",
        sinks=given.get("sinks"),
        checks=bool(given.get("checks", True)),
        limit=given.get("limit"),
        params=_params(given.get("params")),
        as_of=_text(given.get("as_of")) or session.project.environ.get("BARCA_AS_OF") or None,
    )


def _name_of(target: Target, session: "Session") -> str:
    """A function stands for the node of its name in its file, as that file is now."""
    if not callable(target):
        return _words([target])[0]
    from inspect import unwrap

    function = unwrap(target)
    name, path = getattr(function, "__name__", ""), getattr(function, "__globals__", {}).get("__file__")
    if not (name and path):
        raise UsageError(
            f"{name or target!r} is not a function from a file of the project.",
            "Steps are read from files, not from a notebook's cells. Import it from one, or give its name.",
        )
    folder = os.path.realpath(os.path.dirname(path))
    return session.graph.find(f"{os.path.join(folder, os.path.basename(path))}:{name}").id


def _returned(function: Callable[..., Any]) -> object:
    """Its return annotation, or None if that names what only a type checker imports."""
    from inspect import unwrap

    annotation = getattr(function, "__annotations__", {}).get("return")
    if not isinstance(annotation, str):
        return annotation
    first, *others = annotation.split(".")
    found = getattr(unwrap(function), "__globals__", {}).get(first)
    for name in others:
        found = getattr(found, name, None)
    return found


def _check(**options: Any) -> None:
    for keyword, value in options.items():
        kinds, remedy = _ACCEPTED[keyword]
        names = value if isinstance(value, list | tuple | set | Mapping) else ()
        if not (value is None or isinstance(value, kinds)) or not all(isinstance(name, str) for name in names):
            raise UsageError(f"{keyword}={value!r} is not valid.", remedy)


def _refuse_at_import(command: str) -> None:
    """A call that a worker's import can't leave out would wait for ever on the run that started it."""
    frame = sys._getframe() if markers.run_branches else None
    while frame:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            raise UsageError(
                f"barca.{command}() was called while a worker imported {os.path.basename(frame.f_code.co_filename)}. "
                'Put the call under `if __name__ == "__main__":`, or in a script that no step imports.'
            )
        frame = frame.f_back


def _session(files: Sequence[File], env: str | None) -> "Session":
    from barca_core.service.session import Session

    _check(env=env)
    return Session.open(env=env, files=_words(files))


def _words(words: Sequence[File]) -> list[str]:
    """A path object is a file or a folder, whatever its name ends in."""
    if not all(isinstance(word, str | os.PathLike) for word in words):
        raise UsageError("Targets and files are given by name.", 'Pass a string, as in barca.get("total").')
    return [word if isinstance(word, str) else os.fspath(word) + "/" * os.path.isdir(word) for word in words]


def _params(given: Mapping[str, Any] | None) -> Sequence[str] | Mapping[str, Any]:
    if not given:
        return ()
    from barca_core.model.params import to_plain

    try:
        return {name: to_plain(value) for name, value in given.items()}
    except ValueError as error:
        raise UsageError(f"params: {error}.", "Give numbers, text, bools, dates, None, lists or dicts.") from None


def _text(as_of: str | date | None) -> str | None:
    return None if as_of is None else str(as_of)


def _partition(given: Partition) -> Sequence[str] | Mapping[str, Any]:
    return [given] if isinstance(given, str) else given or ()


def _batch(given: int | str | Sequence[str] | Mapping[str, int | str] | None) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{name}={size}" for name, size in given.items()]
    return [str(given)] if isinstance(given, int | str) else list(given or ())
