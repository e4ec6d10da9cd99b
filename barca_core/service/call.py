"""What a command receives from the command line."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from barca_core.host.plugins import Host
from barca_core.model.errors import UsageError
from barca_core.model.escaping import escaped
from barca_core.model.tuples import NamedTuple
from barca_core.project.project import Project

if TYPE_CHECKING:
    from barca_core.service.client import Client
    from barca_core.service.session import Session

# Adjusts each session of a command before it is used.
Prepare = Callable[["Session"], None]


class Call(NamedTuple):
    """One use of a command: its arguments, the project and the plugins."""

    command: str
    # The positional arguments.
    words: Sequence[str]
    # By `Option.name`. One that was not given is False, None or an empty list.
    options: dict[str, Any]
    json: bool
    project: Project
    host: Host
    # Runs another command line, printing as usual, and returns its exit status.
    invoke: Callable[[Sequence[str], Prepare | None], int]
    prepare: Prepare | None = None

    def session(self, files: Sequence[str] = ()) -> "Session":
        from barca_core.service.session import Session

        if self.project.settings.server_url and "server" not in self.options:
            print_warning(f"`barca {self.command}` works on this copy, not on the server")
        session = Session(self.project, self.host, files, may_fork=True)
        session.set_clock(self.options.get("as_of"))
        session.overrides = self.options.get("set") or ()
        if self.prepare:
            self.prepare(session)
        return session

    def server(self, files: Sequence[str] = ()) -> "Client | None":
        """For commands that set `uses_server`. None if this one is to work here."""
        url, local = self.options["server"], self.options["local"]
        if local and url is not None:
            raise UsageError("--server and --local contradict each other.", "Pass one of them.")
        if local or (url is None and not self.project.settings.server_url):
            return None
        from barca_core.service.client import Client

        return Client(self.project, url, files)

    @property
    def as_of(self) -> str | None:
        """For a server, which has neither this command's flags nor its variables."""
        return self.options.get("as_of") or self.project.environ.get("BARCA_AS_OF") or None

    def targets_and_files(self) -> tuple[list[str], list[str]]:
        return targets_and_files(self.command, self.words, self.host)

    def limit(self, in_a_table: int, in_json: int | None = None) -> int | None:
        """For commands with `--limit` and `--all`. None is no limit."""
        given: int | None = self.options["limit"]
        if self.options["all"] and given is not None:
            raise UsageError("--all and --limit contradict each other.", "Pass one of them.")
        if self.options["all"] or given is not None:
            return given
        return in_json if self.json else in_a_table


def targets_and_files(command: str, words: Sequence[str], host: Host) -> tuple[list[str], list[str]]:
    """For commands of the form `[TARGET[,TARGET]] [FILES]`."""
    files = [word for word in words if is_file(word, host)]
    names = [word for word in words if not is_file(word, host)]
    if paths := [name for name in names[1:] if os.path.exists(name) or ("." in name and ":" not in name)]:
        raise UsageError(
            f"'{paths[0]}' is no file that barca reads, and several targets are joined by commas.",
            f"Name a file that ends in {' or '.join(_suffixes(host))}, or a folder with a / after it. "
            f"For targets, run: barca {command} {' '.join([','.join(names), *files])}",
        )
    if len(names) > 1 or (names and is_file(words[0], host)):
        mistake = "Several targets are joined by commas." if len(names) > 1 else "The target comes before the files."
        raise UsageError(mistake, f"Run: barca {command} {' '.join([','.join(names), *files])}")
    targets = [name.strip() for word in names for name in word.split(",")]
    if not all(targets):
        raise UsageError(f"'{names[0]}' has an empty target name.", "Join names with single commas: a,b")
    return targets, files


def print_warning(message: str) -> None:
    print(f"[barca] warning: {escaped(message)}", file=sys.stderr)


def print_warnings(report: Mapping[str, Any]) -> None:
    for warning in report.get("warnings", ()):
        print_warning(warning["message"])


def is_file(word: str, host: Host) -> bool:
    return word.endswith(("/", *_suffixes(host))) or word in (".", "..")


def _suffixes(host: Host) -> list[str]:
    return sorted({".py", *(suffix for parser in host.registry.providers("parser") for suffix in parser.claims)})
