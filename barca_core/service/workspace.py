"""The project as it is on disk now, for a process that outlives edits to it."""

import os
import threading
import time
from collections.abc import Sequence
from functools import cached_property

from barca_core.cache.artifacts import path_of
from barca_core.graph.graph import Graph
from barca_core.model.digests import digest_file
from barca_core.model.errors import BarcaError, NotFound, UsageError, did_you_mean
from barca_core.model.results import Artifact
from barca_core.model.tuples import NamedTuple
from barca_core.project.project import Project, find_project
from barca_core.service.call import Call
from barca_core.service.outputs import state_folder
from barca_core.service.session import Session, host_of


class LoadError(NamedTuple):
    """A mistake that keeps a file, or with no file the whole project, from being read."""

    file: str | None
    line: int | None
    error: str
    remediation: str | None

    @classmethod
    def of(cls, error: BarcaError, file: str | None = None, line: int | None = None) -> "LoadError":
        return cls(file, line, error.message, error.remediation)


class Workspace:
    """Opens sessions on a project, each with its files and settings as they are by then. Any thread may use it."""

    def __init__(self, project: Project, files: Sequence[str] = ()) -> None:
        """`files` are from the project's current folder. Everything after this is from the root."""
        self._files = [os.path.relpath(os.path.join(project.cwd, file), project.root) for file in files]
        self.root, self.state_folder = project.root, project.state
        self._project = project._replace(cwd=project.root)
        self.env = project.env
        self.load_errors: list[LoadError] = []
        self._host = host_of(project)
        self._settings_error: BarcaError | None = None
        self._reading = threading.Lock()
        self._graph: Graph | None = None
        self._read_at = 0.0
        self._metadata_holder: Session | None = None

    @classmethod
    def of(cls, call: Call, files: Sequence[str]) -> "Workspace":
        """A mistake in the command line is raised here, once, and not by every later read."""
        with Session(call.project, call.host, files) as session:
            _ = session.graph
        return cls(call.project, files)

    def session(self, files: Sequence[str] = ()) -> Session:
        """`files` narrow it to some of those that are served, and must come from `known_files`."""
        if files:
            return Session(self._project, self._host, files)
        return _SharingSession(self)

    def session_for(self, names: Sequence[str] | None) -> Session:
        """Narrowed to the files and folders that a caller names."""
        return self.session(self.known_files(names or ()))

    def serves(self, file: str) -> bool:
        """Whether a file, from the root, is among those that it was limited to."""
        return not self._files or any(_is_within(file, name) for name in self._files)

    def known_files(self, names: Sequence[str]) -> list[str]:
        """The served files that a caller means by these files and folders. The disk is never asked about a name."""
        if not names:
            return []
        graph = self._current_graph()
        known = sorted({node.file for node in graph.nodes.values()} | {problem.file for problem in graph.problems})
        found = []
        for name in names:
            if not (inside := [file for file in known if _is_within(file, name)]):
                remedy = did_you_mean(name, known, "`barca list --server` shows what it serves.")
                raise NotFound(f"The server has no pipeline file or folder '{name}'.", remedy)
            found += inside
        return list(dict.fromkeys(found))

    def reload(self) -> None:
        """Read the project again, which brings `load_errors` up to date."""
        self._current_graph()

    def pointer_path(self, artifact: Artifact) -> str:
        """The `path` by which a run's `final_output` points to the artifact."""
        return f"{state_folder(self._project)}/{artifact.path}"

    def intact_file(self, artifact: Artifact) -> str | None:
        """The artifact's absolute path, or None if it has been evicted or replaced."""
        path = path_of(self.state_folder, artifact)
        try:
            return path if digest_file(path) == artifact.digest else None
        except OSError:
            return None

    def keep_metadata_open(self) -> None:
        """While metadata.db has a connection, closing another costs no checkpoint. Call it again now and then."""
        session = self.session()
        session.metadata().database.version()
        self.close()
        self._metadata_holder = session

    def close(self) -> None:
        if self._metadata_holder:
            self._metadata_holder.metadata().close()
            self._metadata_holder = None

    def _current_graph(self) -> Graph:
        """Never older than the call. Callers that arrive together share one reading."""
        asked = time.monotonic()
        with self._reading:
            if not self._graph or self._read_at < asked:
                began = time.monotonic()
                self._graph, self._read_at = self._load(), began
            return self._graph

    def _load(self) -> Graph:
        self._reload_settings()
        errors = [LoadError.of(self._settings_error, "barca.toml")] if self._settings_error else []
        try:
            with Session(self._project, self._host, self._files) as session:
                graph = session.graph
        except BarcaError as error:
            self.load_errors = [*errors, LoadError.of(error)]
            raise
        self.load_errors = errors + [LoadError.of(each.error(), each.file, each.line) for each in graph.problems]
        return graph

    def _reload_settings(self) -> None:
        """While barca.toml has a mistake, its last sound settings stand."""
        before = self._project
        try:
            found = find_project(before.root)
            settings = found.settings._replace(default_env=self.env)
            if found.root == before.root and settings != before.settings:
                project = before._replace(settings=settings)
                # Raises if the new settings require an environment that was not named.
                _ = project.env
                if (settings.disable, settings.plugins) != (before.settings.disable, before.settings.plugins):
                    self._host = host_of(project)
                self._project = project
            self._settings_error = None
        except UsageError as error:
            self._settings_error = error


class _SharingSession(Session):
    """A session that takes its graph from the workspace, so that requests that arrive together read it once."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace._project, workspace._host)
        self._workspace = workspace

    @cached_property
    def graph(self) -> Graph:
        graph, as_of = self._workspace._current_graph(), self.project.settings.as_of
        self.project, self.host = self._workspace._project, self._workspace._host
        self.configure(as_of=as_of)
        return graph


def _is_within(file: str, file_or_folder: str) -> bool:
    return file_or_folder in (".", file) or file.startswith(f"{file_or_folder}/")
