"""A kind of dependency: how to check the things of one sort that steps read, and how to word a change to one."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from barca_core.host.interfaces import Options
from barca_core.model.results import MISSING, UNSTABLE
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.files import FileStates

__all__ = ["MISSING", "UNSTABLE", "DependencyContext", "DependencyKind", "Unchecked"]


class Unchecked(str):
    """The state of a thing that can't be asked about just now. A result that read it is served, with a warning."""

    # Such as "the store did not answer". It is shown, and never stored with a result.
    why: str

    def __new__(cls, why: str) -> "Unchecked":
        state = super().__new__(cls, "unchecked")
        state.why = why
        return state


class DependencyContext(NamedTuple):
    """The surroundings of one command, which are the same in the coordinator and in its workers."""

    root: str
    # As it was when the command started.
    environ: Mapping[str, str]
    files: FileStates
    # The values of all parameters, as JSON.
    params: str = ""


class DependencyKind:
    """The base class for the target of a `barca_dependencies` provider, whose name is the `kind` of its accesses."""

    # Whether a check waits for a network. Its first one in a command is then for all nodes, and not for one.
    is_remote: ClassVar[bool] = False

    def __init__(self, kind: str, context: DependencyContext, options: Options) -> None:
        self.kind, self.context, self.options = kind, context, options

    def states(self, names: Sequence[str]) -> Sequence[str]:
        """For each name, a text that differs once the thing has changed, MISSING or Unchecked. It is shared."""
        raise NotImplementedError

    def describe(self, name: str, state: str) -> str:
        """What a step did, such as "read data/orders.csv"."""
        return f"looked for {name}, which was missing" if state == MISSING else f"read {name}"

    def describe_change(self, name: str, before: str, now: str) -> str:
        """Why a result is stale, such as "data/orders.csv changed"."""
        if before == UNSTABLE:
            return f"{name} changed while the step was running"
        if now == MISSING:
            return f"{name} is gone"
        return f"{name} appeared" if before == MISSING else f"{name} changed"
