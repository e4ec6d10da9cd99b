"""What a command receives from the command line."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from barca_core.host.plugins import Host
from barca_core.model.errors import UsageError
from barca_core.project.project import Project

if TYPE_CHECKING:
    from barca_core.service.session import Session


class Call(NamedTuple):
    command: str
    # The positional arguments.
    words: Sequence[str]
    # By `Option.name`. One that was not given is False, None or an empty list.
    options: dict[str, Any]
    json: bool
    project: Project
    host: Host

    def session(self, files: Sequence[str] = ()) -> "Session":
        from barca_core.service.session import Session

        return Session(self.project, self.host, files, may_fork=True)

    def targets_and_files(self) -> tuple[list[str], list[str]]:
        return targets_and_files(self.command, self.words)

    def limit(self, in_a_table: int, in_json: int | None = None) -> int | None:
        """For commands with `--limit` and `--all`. None is no limit."""
        if self.options["all"] and self.options["limit"]:
            raise UsageError("--all and --limit contradict each other.", "Pass one of them.")
        return None if self.options["all"] else self.options["limit"] or (in_json if self.json else in_a_table)


def targets_and_files(command: str, words: Sequence[str]) -> tuple[list[str], list[str]]:
    """For commands of the form `[TARGET[,TARGET]] [FILES]`."""
    files = [word for word in words if is_file(word)]
    names = [word for word in words if not is_file(word)]
    if len(names) > 1 or (names and is_file(words[0])):
        mistake = "Several targets are joined by commas." if len(names) > 1 else "The target comes before the files."
        raise UsageError(mistake, f"Run: barca {command} {' '.join([','.join(names), *files])}")
    targets = [name.strip() for word in names for name in word.split(",")]
    if not all(targets):
        raise UsageError(f"'{names[0]}' has an empty target name.", "Join names with single commas: a,b")
    return targets, files


def is_file(word: str) -> bool:
    return word.endswith((".py", "/")) or word in (".", "..")
