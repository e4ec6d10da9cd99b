"""The kinds for what `barca.param` reads. A state is the value as JSON."""

import json
from collections.abc import Sequence
from typing import Any

from barca_core.model.markers import UNSET
from barca_core.model.params import is_table, leaves, name_of, shown, state_of
from barca_core.plugin.dependencies import MISSING, UNSTABLE, DependencyKind


class ParamKind(DependencyKind):
    """A parameter as the command has it. In a name like `rate=0.1`, the value after `=` is the step's default."""

    def states(self, names: Sequence[str]) -> list[str]:
        return [state_of(self.context.params, name) for name in names]

    def describe(self, name: str, state: str) -> str:
        return f"read the parameter {name_of(name)}" + (", which was not set" if state == MISSING else "")

    def describe_change(self, name: str, before: str, now: str) -> str:
        name = name_of(name)
        if UNSTABLE in (before, now):
            return f"{name} changed"
        old, new = (UNSET if state == MISSING else json.loads(state) for state in (before, now))
        if not (is_table(old) and is_table(new)):
            return _change(name, old, new)
        olds, news = dict(leaves(old, f"{name}.")), dict(leaves(new, f"{name}."))
        pairs = ((each, olds.get(each, UNSET), news.get(each, UNSET)) for each in olds | news)
        changes = [_change(each, was, is_now) for each, was, is_now in pairs if repr(was) != repr(is_now)]
        return ", ".join(changes[:3]) + ", ..." * (len(changes) > 3) or f"the order of {name} changed"


def _change(name: str, *values: Any) -> str:
    return f"{name} " + " → ".join("not set" if value is UNSET else shown(value) for value in values)
