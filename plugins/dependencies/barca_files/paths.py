"""The kinds whose names are paths."""

from collections.abc import Sequence

from barca_core.model.results import AccessKind
from barca_core.plugin.credentials import IF_A_CREDENTIAL
from barca_core.plugin.dependencies import MISSING, DependencyKind
from barca_core.plugin.files import locate

_DEEDS = {
    AccessKind.FILE: "read {}",
    AccessKind.DATABASE: "read the database {}",
    AccessKind.EXISTS: "found {}",
    AccessKind.SIZE: "read the size of {}",
    AccessKind.MTIME: "read the modification time of {}",
    AccessKind.LINK: "followed the link {}",
    AccessKind.MODE: "asked for the permissions of {}",
    AccessKind.WROTE: "wrote {}",
    AccessKind.CHANGED: "changed {} in place",
}


class PathKind(DependencyKind):
    """One thing about a path, such as its content or its size."""

    def states(self, names: Sequence[str]) -> list[str]:
        return self.context.files.states(self.kind, [locate(self.context.root, name) for name in names])

    def describe(self, name: str, state: str) -> str:
        was_missing = state == MISSING and self.kind != AccessKind.LINK
        return super().describe(name, state) if was_missing else _DEEDS[self.kind].format(name)

    def describe_change(self, name: str, before: str, now: str) -> str:
        if self.kind == AccessKind.MODE and len(before) == len(now):
            return f"the permissions of {name} changed"
        # A baseline has a signature after its "@". What was no link may well have been a file.
        if MISSING in before.split("@"):
            before = "" if self.kind == AccessKind.LINK else MISSING
        change = super().describe_change(name, before.partition("@")[0], now)
        return change + (IF_A_CREDENTIAL if name == ".env" else "")


class RemarkKind(DependencyKind):
    """The kind of an access that only informs: a path was returned, or some tables were used. It always holds."""

    def states(self, names: Sequence[str]) -> list[str]:
        return [""] * len(names)

    def describe(self, name: str, state: str) -> str:
        return f"returned the path {name}" if self.kind == AccessKind.RETURNED else "used some of a database's tables"
