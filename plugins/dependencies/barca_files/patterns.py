"""The kinds whose names are patterns of paths."""

from collections.abc import Sequence

from barca_core.plugin.dependencies import DependencyKind
from barca_core.plugin.globs import Glob, sum_state, total


class GlobKind(DependencyKind):
    """The names that match a glob, or that a folder holds."""

    def states(self, names: Sequence[str]) -> list[str]:
        return [sum_state(total(Glob(self.context.root, self.kind, name).members())) for name in names]

    def describe(self, name: str, state: str) -> str:
        return f"listed {_matches(name)}"

    def describe_change(self, name: str, before: str, now: str) -> str:
        return f"{_matches(name)} changed"


def _matches(name: str) -> str:
    return "the files in the project's folder" if name == "*" else f"the files that match {name}"
