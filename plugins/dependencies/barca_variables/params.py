"""The kinds for what `barca.param` reads. A state is the value as JSON."""

from collections.abc import Sequence

from barca_core.model.params import describe_change, name_of, state_of
from barca_core.plugin.dependencies import MISSING, DependencyKind


class ParamKind(DependencyKind):
    """A parameter as the command has it. In a name like `rate=0.1`, the value after `=` is the step's default."""

    def states(self, names: Sequence[str]) -> list[str]:
        return [state_of(self.context.params, name) for name in names]

    def describe(self, name: str, state: str) -> str:
        return f"read the parameter {name_of(name)}" + (", which was not set" if state == MISSING else "")

    def describe_change(self, name: str, before: str, now: str) -> str:
        return describe_change(name_of(name), before, now)
