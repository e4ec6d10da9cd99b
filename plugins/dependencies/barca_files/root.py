"""The project's place on disk as a dependency of a step."""

from collections.abc import Sequence

from barca_core.model.digests import digest_of
from barca_core.plugin.dependencies import DependencyKind


class RootKind(DependencyKind):
    """The root's own path, for a result that contains it."""

    def states(self, names: Sequence[str]) -> list[str]:
        return [digest_of(self.context.root)] * len(names)

    def describe(self, name: str, state: str) -> str:
        return "returned a path into the project's folder"

    def describe_change(self, name: str, before: str, now: str) -> str:
        return "its result has paths into a copy of the project in another folder"
