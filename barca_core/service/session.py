"""One command's hold on a project."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from barca_core.cache.heads import adopt_moved
from barca_core.cache.plan import Goal
from barca_core.engine.cancel import Cancel
from barca_core.engine.capacity import Capacity
from barca_core.engine.context import Context
from barca_core.engine.office import Office
from barca_core.graph.graph import Graph
from barca_core.graph.load import load_graph
from barca_core.host.interfaces import Executor
from barca_core.host.plugins import Host
from barca_core.ledger.ledger import Ledger
from barca_core.model.nodes import Node
from barca_core.project.project import Project, find_project

if TYPE_CHECKING:
    from barca_core.remote.remote import Remote


class Session:
    """Use it in a `with` block, from one thread. It reads the project once, so a later command needs a new one."""

    def __init__(self, project: Project, host: Host, files: Sequence[str] = (), *, may_fork: bool = False) -> None:
        self.project = project
        self.host = host
        self.files = files
        self.may_fork = may_fork
        self.cancel = Cancel()
        # See `Context` for these four.
        self.executor: Executor | None = None
        self.prompt: Callable[[str], str] | None = None
        self.post_mortem = False
        self.capacity: Capacity | None = None
        # About the remote, from commands that have no run to report them in.
        self.warnings: list[dict[str, Any]] = []
        self._ledger: Ledger | None = None
        self._offices: list[Office] = []

    @classmethod
    def open(cls, cwd: str | None = None, env: str | None = None, files: Sequence[str] = ()) -> Self:
        project = find_project(cwd, env)
        return cls(project, host_of(project), files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            for office in self._offices:
                office.dismiss()
                office.close()
            if self._ledger and isinstance(error, ValueError | TypeError | LookupError | AttributeError):
                from barca_core.ledger.integrity import check_records

                check_records(self._ledger.database)
        finally:
            if self._ledger:
                self._ledger.close()

    def configure(self, **settings: Any) -> None:
        """Put flags over the settings. None leaves one as it is."""
        given = {name: value for name, value in settings.items() if value is not None}
        self.project = self.project._replace(settings=self.project.settings._replace(**given))

    @cached_property
    def graph(self) -> Graph:
        return load_graph(self.project, self.host.registry, self.files, may_fork=self.may_fork)

    def ledger(self, *, create: bool = False) -> Ledger:
        """Without `create`, a project that has never run reads as empty."""
        if self._ledger is None:
            self._ledger = Ledger(self.project, create=create)
            self._ledger.database.while_locked = self.cancel.raise_if_insisted
        return self._ledger

    def remote(self, nodes: Callable[[], Sequence[Node]], *, keeps: bool) -> "Remote | None":
        """`nodes` gives those that it may be asked about. Without `keeps`, it is for looking only."""
        if not self.project.settings.has_remote:
            return None
        from barca_core.remote.remote import Remote

        remote = Remote(self.project, self.host.registry, self.ledger(create=keeps), nodes(), keeps)
        remote.warn = lambda kind, message: self.warnings.append({"kind": kind, "node": None, "message": message})
        return remote

    def office(self, goal: Goal, run_id: str = "", say: Callable[[str, str, str], None] = lambda *_: None) -> Office:
        """With no run, for looking only."""
        graph, registry = self.graph, self.host.registry
        ledger = self.ledger(create=bool(run_id))
        context = Context(
            self.project,
            registry,
            graph,
            ledger,
            self.cancel,
            may_fork=self.may_fork,
            executor=self.executor,
            prompt=self.prompt,
            post_mortem=self.post_mortem,
            capacity=self.capacity,
            remote=self.remote(lambda: graph.cone(goal.wanted), keeps=bool(run_id)),
        )
        adopt_moved(ledger, graph, self.project.root, store=bool(run_id))
        self._offices.append(Office(context, goal, run_id, say))
        return self._offices[-1]


def host_of(project: Project) -> Host:
    return Host(project.settings.disable, project.settings.plugins)
