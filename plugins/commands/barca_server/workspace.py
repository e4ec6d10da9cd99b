"""The project as it is on disk now, for a process that outlives edits to it."""

import os
import threading
import time
from collections.abc import Sequence
from functools import cached_property

from barca_core.model.errors import BarcaError, NotFound, UsageError, did_you_mean
from barca_core.service.call import Call
from barca_core.service.serving import Graph, Project, find_project
from barca_core.service.session import Session, host_of


class Workspace:
    def __init__(self, project: Project, files: Sequence[str] = ()) -> None:
        """`files` are from the project's current folder. Everything after this is from the root."""
        self.files = [os.path.relpath(os.path.join(project.cwd, file), project.root) for file in files]
        self.project = project._replace(cwd=project.root)
        self.env = project.env
        self.load_errors: list[dict[str, object]] = []
        self.host = host_of(project)
        self._settings_error: BarcaError | None = None
        self._reading = threading.Lock()
        self._read: tuple[float, Graph] | None = None

    @classmethod
    def of(cls, call: Call, files: Sequence[str]) -> "Workspace":
        """A mistake in the command line is raised here, once, and not by every later read."""
        with Session(call.project, call.host, files) as session:
            _ = session.graph
        return cls(call.project, files)

    def session(self, files: Sequence[str] = ()) -> Session:
        """`files` narrow it to some of those that are served, and must come from `known_files`."""
        if files:
            return Session(self.project, self.host, files)
        return _SharingSession(self)

    def known_files(self, names: Sequence[str]) -> list[str]:
        """The served files that a caller means by these files and folders. The disk is never asked about a name."""
        if not names:
            return []
        graph = self.graph()
        known = sorted({node.file for node in graph.nodes.values()} | {problem.file for problem in graph.problems})
        found = []
        for name in names:
            if not (inside := [file for file in known if name in (".", file) or file.startswith(f"{name}/")]):
                remedy = did_you_mean(name, known, "`barca list --server` shows what it serves.")
                raise NotFound(f"The server has no pipeline file or folder '{name}'.", remedy)
            found += inside
        return list(dict.fromkeys(found))

    def graph(self) -> Graph:
        """Never older than the call. Callers that arrive together share one reading."""
        asked = time.monotonic()
        with self._reading:
            if not self._read or self._read[0] < asked:
                began = time.monotonic()
                self._read = began, self._load()
            return self._read[1]

    def _load(self) -> Graph:
        self._reload_settings()
        errors = [_entry("barca.toml", self._settings_error)] if self._settings_error else []
        try:
            with Session(self.project, self.host, self.files) as session:
                graph = session.graph
        except BarcaError as error:
            self.load_errors = [*errors, _entry(None, error)]
            raise
        self.load_errors = errors + [_entry(problem.file, problem.error(), problem.line) for problem in graph.problems]
        return graph

    def _reload_settings(self) -> None:
        """While barca.toml has a mistake, its last sound settings stand."""
        before = self.project
        try:
            found = find_project(before.root)
            settings = found.settings._replace(default_env=self.env)
            if found.root == before.root and settings != before.settings:
                project = before._replace(settings=settings)
                # Raises if the new settings require an environment that was not named.
                _ = project.env
                if (settings.disable, settings.plugins) != (before.settings.disable, before.settings.plugins):
                    self.host = host_of(project)
                self.project = project
            self._settings_error = None
        except UsageError as error:
            self._settings_error = error


class _SharingSession(Session):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.project, workspace.host)
        self._workspace = workspace

    @cached_property
    def graph(self) -> Graph:
        graph = self._workspace.graph()
        self.project, self.host = self._workspace.project, self._workspace.host
        return graph


def _entry(file: str | None, error: BarcaError, line: int | None = None) -> dict[str, object]:
    return {"file": file, "line": line, "error": error.message, "remediation": error.remediation}
