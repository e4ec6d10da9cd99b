"""Runs two small steps in a throwaway project that has the user's settings, to show that steps can run at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from barca_core.host.plugins import Host
from barca_core.model.errors import BarcaError, InfraError
from barca_core.project.project import Project
from barca_core.remote.address import RemoteAddress
from barca_core.service.requests import Request
from barca_core.service.running import execute
from barca_core.service.session import Session

_PIPELINE = """
import ctypes

from barca import asset

@asset(timeout_seconds=60)
def written():
    ctypes.CDLL(None).getpid()
    return {token!r}

@asset(inputs={{"written": written}}, timeout_seconds=60)
def read_back(written):
    return written
"""


class _HostWithoutListeners(Host):
    """The project's plugins. Those that listen to runs are told nothing, since this run is not the project's."""

    @property
    def listening(self) -> bool:
        return False


def run_trial(project: Project, *, may_fork: bool) -> dict[str, str]:
    """Raises unless one step's value reaches the next through the configured executor. Returns warnings by kind."""
    token, host = os.urandom(8).hex(), _HostWithoutListeners(project.settings.disable, project.settings.plugins)
    with TemporaryDirectory(prefix="barca-doctor-") as folder, _scratch_remote(project, host, token) as remote_uri:
        root = os.path.realpath(folder)
        with open(os.path.join(root, "barca_trial.py"), "w") as file:
            file.write(_PIPELINE.format(token=token))
        settings = project.settings._replace(include=None, exclude=(), remote_uri=remote_uri)
        with Session(project._replace(root=root, cwd=root, settings=settings), host, may_fork=may_fork) as session:
            finished = execute(session, Request("get", ["read_back"], output="value"))
    if finished.error:
        raise InfraError(finished.error.message)
    if (value := finished.report["final_output"]) != token:
        raise InfraError(f"a step returned {token!r}, and the next one received {value!r}")
    return {warning["kind"]: warning["message"] for warning in finished.report["warnings"]}


@contextmanager
def _scratch_remote(project: Project, host: Host, token: str) -> Iterator[str | None]:
    """Workers on other machines need a remote. They get a folder of their own in the project's, removed afterwards."""
    executor = host.registry.executor(project.settings.executor)
    shares_disk = getattr(executor, "shares_disk", True)
    executor.close()
    if shares_disk or not project.settings.has_remote:
        yield None
        return
    address, folder = RemoteAddress.of(project), f"doctor-{token}"
    place, mark, query = address.uri.partition("?")
    try:
        yield f"{place.rstrip('/')}/{folder}{mark}{query}"
    finally:
        # A remote that can't be reached is a finding of its own.
        with suppress(OSError, BarcaError):
            store = address.open(host.registry)
            for name in list(store.names(folder)):
                store.delete(name)
        if place.startswith("file://"):
            shutil.rmtree(os.path.join(address.shown, folder), ignore_errors=True)
