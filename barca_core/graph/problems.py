"""Mistakes in pipeline files. They are recorded, so that the rest of the project stays usable."""

from typing import NamedTuple

from barca_core.model.errors import UsageError

MAX_NODES = 500_000


class Problem(NamedTuple):
    file: str
    line: int
    message: str
    remediation: str | None = None

    def error(self) -> UsageError:
        return UsageError(f"{self.file}:{self.line}: {self.message}", self.remediation)


class Invalid(Exception):
    """Raised while one declaration is read. Whoever catches it knows the file."""

    def __init__(self, line: int, message: str, remediation: str | None) -> None:
        self.line = line
        self.message = message
        self.remediation = remediation

    def problem(self, file: str) -> Problem:
        return Problem(file, self.line, self.message, self.remediation)
