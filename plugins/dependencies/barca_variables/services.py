"""The services that a step connects to."""

from collections.abc import Sequence

from barca_core.plugin.dependencies import DependencyKind


class ServiceKind(DependencyKind):
    """A "host:port". It is only listed, and always holds: asking a service again could have effects."""

    def states(self, names: Sequence[str]) -> list[str]:
        return [""] * len(names)

    def describe(self, name: str, state: str) -> str:
        return f"connected to {name}"


class ExternalKind(ServiceKind):
    """Marks the result of an external step. The name is what made it one."""

    def describe(self, name: str, state: str) -> str:
        return f"is external, because of {name}"
