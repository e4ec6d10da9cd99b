"""The errors that reach users. Each says what is wrong and where, and its remediation says what to do."""

from collections.abc import Iterable


class BarcaError(Exception):
    """A command failed. `kind` and `code` are those of the error envelope and the exit status."""

    kind = "infra"
    code = 3

    def __init__(
        self, message: str, remediation: str | None = None, *, node: str | None = None, traceback: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.remediation = remediation
        self.node = node
        self.traceback = traceback

    def __str__(self) -> str:
        return f"{self.message}\n{self.remediation}" if self.remediation else self.message

    def _render_traceback_(self) -> list[str]:
        """For IPython, which would show pages of barca's own source. The first frame is IPython's."""
        import traceback

        frames = traceback.walk_tb(self.__traceback__ and self.__traceback__.tb_next)
        own = [each for each in frames if not each[0].f_globals.get("__name__", "").startswith(("barca.", "barca_"))]
        lines = [*traceback.StackSummary.extract(own).format(), f"{type(self).__name__}: {self}"]
        return [line.rstrip("\n") for line in (*lines, *getattr(self, "__notes__", ()))]

    def envelope(self) -> dict[str, object]:
        envelope = {"kind": self.kind, "code": self.code, "error": self.message, "remediation": self.remediation}
        return {**envelope, "node": self.node, "traceback": self.traceback} if self.node else dict(envelope)


class StepFailed(BarcaError):
    """A step raised, timed out or lost its worker."""

    kind = "step_failed"
    code = 1


class CheckFailed(StepFailed):
    """A blocking check did not pass."""

    kind = "check_failed"


class UsageError(BarcaError):
    """A mistake in a pipeline, a setting or a command line."""

    kind = "usage"
    code = 2


class NotFound(UsageError):
    """A target or a run that does not exist."""


class InfraError(BarcaError):
    """A fault of the machine or the installation, such as a full disk."""


class Cancelled(BarcaError):
    """The user or a signal stopped the command."""

    kind = "cancelled"
    code = 130


def did_you_mean(word: str, known: Iterable[str], otherwise: str | None = None) -> str | None:
    """A remediation that names the nearest of `known`, if one is near."""
    from difflib import get_close_matches

    near = get_close_matches(word, list(known), n=1)
    return f"Did you mean '{near[0]}'?" if near else otherwise
