"""Mistakes in pipeline files. They are recorded, so that the rest of the project stays usable."""

from barca_core.model.errors import UsageError
from barca_core.model.tuples import NamedTuple


class Problem(NamedTuple):
    """A mistake at a line of a file. It stops the commands that need a node of that file."""

    file: str
    line: int
    message: str
    remediation: str | None = None

    def error(self) -> UsageError:
        return UsageError(f"{self.file}:{self.line}: {self.message}", self.remediation)


class Invalid(Exception):
    """A mistake, raised while one file is read. Whoever catches it knows the file, and records a `Problem`."""

    def __init__(self, line: int, message: str, remediation: str | None = None) -> None:
        self.line = line
        self.message = message
        self.remediation = remediation

    def problem(self, file: str) -> Problem:
        return Problem(file, self.line, self.message, self.remediation)
