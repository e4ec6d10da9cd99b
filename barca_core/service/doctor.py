"""`doctor`: checks the project and the installation, and gives a remedy for each finding."""

import marshal
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any

from barca_core import __version__
from barca_core.model.errors import BarcaError, Cancelled
from barca_core.model.nodes import Module
from barca_core.model.tuples import NamedTuple
from barca_core.project.project import find_project
from barca_core.service.client import Client
from barca_core.service.file_system import check_file_system
from barca_core.service.remote import remote_status
from barca_core.service.session import Session, host_of
from barca_core.service.trial_run import run_trial
from barca_core.service.units import counted, size_text

_IMPORT = re.compile(r"from +(\w+)|import +([\w., ]+)")
_LIBRARIES = ("croniter", "dotenv", "msgpack", "orjson", "packaging", "pyarrow", "tree_sitter_python", "typer")
_LOW_DISK_BYTES = 100_000_000


class Finding(NamedTuple):
    """One line of `doctor`'s report."""

    name: str
    ok: bool
    detail: str
    # A check that passes has one too if something could be better.
    remediation: str | None = None


def doctor(cwd: str | None = None, env: str | None = None, files: Sequence[str] = ()) -> dict[str, Any]:
    """For the command line only, as it forks. It opens the project itself: wrong settings are one of its findings."""
    checks = list(_installation())
    try:
        project = find_project(cwd, env)
        session = Session(project, host_of(project), files, may_fork=False)
        checks.append(Finding("settings", True, f"environment '{project.env}'"))
    except BarcaError as error:
        checks.append(_failed("settings", error))
    else:
        with session:
            for name, check in _CHECKS.items():
                try:
                    checks += check(session)
                except Cancelled:
                    raise
                except BarcaError as error:
                    checks.append(_failed(name, error))
    return {"ok": all(check.ok for check in checks), "checks": [check._asdict() for check in checks]}


def _failed(name: str, error: BarcaError) -> Finding:
    return Finding(name, False, error.message, error.remediation or "Correct that, and run `barca doctor` again.")


def _installation() -> Iterator[Finding]:
    yield Finding("python", True, f"barca {__version__} on Python {sys.version.split()[0]} at {sys.executable}")
    if absent := [name for name in _LIBRARIES if not find_spec(name)]:
        yield Finding("libraries", False, f"not installed: {', '.join(absent)}", "Install barca-core again.")
    for folder in filter(os.path.isdir, sys.path):
        if folder.endswith("-packages") and any(
            re.match(r"barca-\d.*\.dist-info", name) for name in os.listdir(folder)
        ):
            detail = f"{folder} also has the distribution 'barca', another program with the same command and import"
            yield Finding("rival", False, detail, "Uninstall both, then install only barca-core.")


def _root(session: Session) -> Iterator[Finding]:
    root = session.project.root
    if os.path.isfile(os.path.join(root, "barca.toml")):
        yield Finding("root", True, root)
    else:
        remedy = "Create an empty barca.toml here, so that commands in subfolders share this cache."
        yield Finding("root", True, f"{root}, the current folder, as there is no barca.toml", remedy)


def _plugins(session: Session) -> Iterator[Finding]:
    host, registry = session.host, session.host.registry
    for fault in registry.faults:
        remedy = f'Upgrade or uninstall {fault.distribution}, or set [plugins] disable = ["{fault.plugin}"].'
        yield Finding(f"plugin:{fault.plugin}", False, f"the {fault}", remedy)
    for entry in registry.entries:
        registry.entry(entry.kind, entry.provider.name)
    registry.entry("executor", session.project.settings.executor)
    registry.check_serializers()
    if not registry.faults:
        yield Finding("plugins", True, f"{sum(point.name not in host.disabled for point in host.installed)} loaded")


def _steps(session: Session) -> Iterator[Finding]:
    """The command line forks its workers. A server, `watch` and the Python API spawn them."""
    executor = session.project.settings.executor
    if executor not in session.host.registry.names("executor"):
        return
    for name, may_fork, caller in (("step", True, "the command line"), ("step:spawned", False, "a server or Python")):
        how = f"on the executor '{executor}', as started from {caller}"
        try:
            warnings = run_trial(session.project, may_fork=may_fork)
        except Cancelled:
            raise
        # An executor is a plugin's code, and may raise anything.
        except Exception as error:
            cause, remedy = f"{type(error).__name__}: {error}", None
            if isinstance(error, BarcaError):
                cause, remedy = error.message, error.remediation
            usual = f"Check the executor's settings, and that {sys.executable} starts and can import barca."
            yield Finding(name, False, f"a trial step failed {how}: {cause}", remedy or usual)
        else:
            unwatched = warnings.pop("unwatched", "")
            yield Finding(name, True, f"a trial step ran {how}", "\n".join(warnings.values()) or None)
            if may_fork:
                yield _reads(unwatched)


def _reads(unwatched: str) -> Finding:
    """From the trial's warning, if it gave one."""
    if not unwatched:
        return Finding("reads", True, "barca sees the files that native code and other programs open")
    why = unwatched.partition(", since ")[2].rpartition(". ")[0]
    detail = f"barca can't see the files that native code and other programs open, since {why}"
    return Finding("reads", True, detail, "Declare those files with files=[...]. See `barca docs files-and-variables`.")


def _source(session: Session) -> Iterator[Finding]:
    graph = session.graph
    for problem in graph.problems:
        yield _failed(f"source:{problem.file}", problem.error())
    files = len({node.file for node in graph.nodes.values()})
    remedy = None if graph.nodes or graph.problems else "`barca docs discovery` says where barca looks for nodes."
    yield Finding("discovery", True, f"{counted(len(graph.nodes), 'node')} in {counted(files, 'file')}", remedy)
    yield from _imports(session)


def _imports(session: Session) -> Iterator[Finding]:
    """Only imports that always run are looked at: one under `try` or `if` may be meant to fail."""
    modules = session.graph.modules(session.graph.nodes.values())
    found = {part for module in modules for part in module.name.split(".")}
    # A program that extends the search path may find what this can't.
    certain = not any(b"sys.path" in module.source for module in modules)
    places = {name: f"{module.path}:{line}" for module in modules[::-1] for name, line in _always_imported(module)}
    absent = [name for name in sorted(places.keys() - found - sys.modules.keys()) if not find_spec(name)]
    for name in absent:
        remedy = f"Install the library that provides '{name}' for {sys.executable}, or correct the name."
        yield Finding(f"import:{name}", not certain, f"{places[name]}: there is no module '{name}'", remedy)
    if not absent:
        yield Finding("imports", True, "every module that the pipelines import is there")


def _always_imported(module: Module) -> Iterator[tuple[str, int]]:
    # The compiled code's names tell an import from a line of a string.
    used = {name.partition(".")[0] for name in marshal.loads(module.code).co_names} if module.code else ()
    for number, line in enumerate(module.source.decode("utf-8-sig", "replace").split("\n"), 1):
        if match := _IMPORT.match(line):
            names = (re.split(r"\W", item.strip())[0] for item in (match[1] or match[2]).split(","))
            yield from ((name, number) for name in names if name and name in used)


def _remote(session: Session) -> Iterator[Finding]:
    if session.project.settings.has_remote:
        found = remote_status(session)
        if not found["reachable"]:
            yield Finding("remote", False, f"the remote {found['error']}", "Check its address and credentials.")
        else:
            pending = found["pending"]["results"]
            remedy = f"{pending:,} results are not there yet: `barca remote push` sends them." if pending else None
            yield Finding("remote", True, f"{found['uri']} is reachable", remedy)


def _server(session: Session) -> Iterator[Finding]:
    if session.project.settings.server_url:
        client = Client(session.project, None)
        health = client.ask("health")
        yield Finding("server", True, f"{client.connection.url} answers, with barca {health['version']}")


def _storage(session: Session) -> Iterator[Finding]:
    project, metadata = session.project, session.metadata()
    folders = (os.path.join(project.state, "artifacts"), project.state, project.home, project.root)
    folder = next(filter(os.path.exists, folders))
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        yield Finding("storage", False, f"can't write in {folder}", "Make it a folder that you can write in.")
        return
    yield Finding("file_system", True, *check_file_system(folder))
    metadata.database.verify()
    used, limit, disk = metadata.results.total_bytes(), project.size_limit(), os.statvfs(folder)
    free = disk.f_bavail * disk.f_frsize
    detail = f"{size_text(used)} of results, {f'limit {size_text(limit)}' if limit is not None else 'no limit'}"
    low = bool(disk.f_blocks) and free < _LOW_DISK_BYTES
    remedy = "Free some space, or run `barca gc --max-size SIZE`." if low else None
    yield Finding("storage", not low, f"{detail}, {size_text(free)} free", remedy)


_CHECKS: dict[str, Callable[[Session], Iterator[Finding]]] = {
    "root": _root,
    "plugins": _plugins,
    # Before anything that opens a database or starts a thread, since it forks.
    "step": _steps,
    "discovery": _source,
    "storage": _storage,
    "remote": _remote,
    "server": _server,
}
