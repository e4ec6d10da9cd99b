"""The kinds whose names are those of variables. A state is only ever a digest, since a value may be a secret."""

from collections.abc import Sequence

from barca_core.model.digests import digest_of
from barca_core.plugin.credentials import IF_A_CREDENTIAL, is_credential, without_url_password
from barca_core.plugin.dependencies import MISSING, DependencyKind


class VariableKind(DependencyKind):
    """A variable, as it was when the command started."""

    def states(self, names: Sequence[str]) -> list[str]:
        environ = self.context.environ
        return [digest_of(name, without_url_password(environ[name])) if name in environ else MISSING for name in names]

    def describe(self, name: str, state: str) -> str:
        return f"read the variable {name}" + (", which was not set" if state == MISSING else "")

    def describe_change(self, name: str, before: str, now: str) -> str:
        return f"{name} changed{IF_A_CREDENTIAL if is_credential(name) else ''}"


class VariablePatternKind(VariableKind):
    """All the variables whose names, in upper case, match a glob."""

    def states(self, names: Sequence[str]) -> list[str]:
        from fnmatch import fnmatchcase

        variables = sorted(self.context.environ.items())
        found = (
            [f"{key}={without_url_password(value)}" for key, value in variables if fnmatchcase(key.upper(), name)]
            for name in names
        )
        return [digest_of(*settings) if settings else MISSING for settings in found]
