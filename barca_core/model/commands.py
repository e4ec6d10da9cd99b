"""How a command is declared. Help, completion, usage errors and the binding of arguments all come from this."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from barca_core.model.tuples import NamedTuple


class Option(NamedTuple):
    """An option of a command, such as `--jobs N`."""

    # Such as "--jobs" or "--jobs -j". The first, without its dashes, names the value: "no_cascade".
    flags: str
    help: str
    # Shown for its value. An option without one is a switch.
    metavar: str = ""
    # "list" is comma-separated and may be repeated, "each" may be repeated, and "optional" is "" when given bare.
    # A "count" is 1 or more, and a "limit" may be 0 too.
    kind: Literal["text", "count", "limit", "list", "each", "optional"] = "text"
    choices: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.flags.split()[0].lstrip("-").replace("-", "_")


AT = Option("--at", "An earlier version: a run's id, a tag, or a run hash from `barca versions`.", "REF")
AS_OF = Option("--as-of", "Decide as if it were this time, such as 2025-03-01T06:00.", "TIME")
SET = Option("--set", "Give a parameter this value, for this command only.", "NAME=VALUE", "each")


class Grid(NamedTuple):
    """A table for people, which is fitted to the terminal."""

    headers: Sequence[str]
    rows: Sequence[Sequence[object]]


class Reply(NamedTuple):
    """What a command returns, for barca to print."""

    # JSON-ready. None if the command has printed what it had to.
    data: Any
    # The same for people, made only when it is wanted. Without it, the reply is always JSON.
    pretty: Callable[[], Iterable[str | Grid]] | None = None
    # Reported after the reply, and gives the exit status.
    error: Exception | None = None


class Command(NamedTuple):
    """The declaration of a command: its help, its arguments and the function that runs it."""

    summary: str
    # Takes a `barca_core.service.call.Call`.
    run: Callable[[Any], Reply]
    # The positional arguments as help shows them, such as "[TARGET] [FILES]...". "" if there are none.
    arguments: str = ""
    options: Sequence[Option] = ()
    # Command lines, each with an optional "  # comment".
    examples: Sequence[str] = ()
    # The key of the reply's main list, which `--fields` trims, or several to try, with spaces between.
    # "." if the reply is itself that list.
    listing: str = ""
    # Whether it uses results or history, and so takes `--env`.
    uses_env: bool = True
    # Whether it prints for people even when piped, unless `--json` is given.
    prefers_text: bool = False
    # Whether a server can answer it, so that it takes `--server` and `--local`.
    uses_server: bool = False
    # Whether it reads barca.toml itself, and so runs even when that is wrong.
    checks_settings: bool = False
