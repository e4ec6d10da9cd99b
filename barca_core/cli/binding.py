"""Binds a well-formed command line without typer, whose import would be most of a cached `get`."""

from collections.abc import Sequence
from typing import Any

from barca_core.model.commands import Command, Option
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.tuples import NamedTuple
from barca_core.project import setting_types
from barca_core.project.settings import checked

_ENV = Option("--env", "Use this environment's cache and history.", "NAME")
_FIELDS = Option("--fields", "Keep only these keys in each entry. Implies --json.", "A,B", "list")
_SERVER = (
    Option("--server", "Ask this server, or the configured one.", "[URL]", "optional"),
    Option("--local", "Ignore the configured server."),
)
_OUTPUT = (Option("--json", "Print JSON, the default when piped."), Option("--pretty", "Print for people."))


class CommandLine(NamedTuple):
    """A command line that has been parsed and checked against its command's declaration."""

    name: str
    # The positional arguments.
    words: list[str]
    # By `Option.name`.
    options: dict[str, Any]


def options_of(command: Command) -> list[Option]:
    where = [*[_ENV] * command.uses_env, *_SERVER * command.uses_server]
    return [*command.options, *where, *_OUTPUT, *[_FIELDS] * bool(command.listing)]


def bind(name: str, command: Command, argv: Sequence[str]) -> CommandLine | None:
    """None for anything unusual, which typer then binds, explains or refuses."""
    by_flag = {flag: option for option in options_of(command) for flag in option.flags.split()}
    words: list[str] = []
    given: dict[str, list[str]] = {}
    rest = iter(with_optional_values(command, argv))
    for word in rest:
        flag, equals, value = word.partition("=")
        if not word.startswith("-"):
            words.append(word)
        elif (option := by_flag.get(flag)) is None or (equals and not (option.metavar and flag.startswith("--"))):
            return None
        elif option.metavar and not equals:
            if (following := next(rest, None)) is None:
                return None
            given.setdefault(option.name, []).append(following)
        else:
            given.setdefault(option.name, []).append(value)
    return CommandLine(name, words, converted(name, command, words, given))


def with_optional_values(command: Command, argv: Sequence[str]) -> list[str]:
    """Spell a bare `--server` as `--server=`. Only a URL is taken as the value of such an option."""
    optional = {flag for option in options_of(command) if option.kind == "optional" for flag in option.flags.split()}
    following = [*argv[1:], ""]
    return [
        f"{word}=" if word in optional and "://" not in then else word
        for word, then in zip(argv, following, strict=False)
    ]


def converted(name: str, command: Command, words: Sequence[str], given: dict[str, list[str]]) -> dict[str, Any]:
    if words and not command.arguments:
        raise UsageError(f"`barca {name}` takes no arguments, and got '{words[0]}'.", f"See `barca {name} --help`.")
    if "json" in given and "pretty" in given:
        raise UsageError("--json and --pretty contradict each other.", "Pass one of them.")
    return {option.name: _value(option, given.get(option.name, [])) for option in options_of(command)}


def _value(option: Option, texts: list[str]) -> Any:
    if not option.metavar:
        return bool(texts)
    flag = option.flags.split()[0]
    if option.kind == "list":
        texts = [item.strip() for text in texts for item in text.split(",")]
        if not all(texts):
            raise UsageError(f"{flag} has an empty name in its list.", "Join names with single commas: a,b")
    for text in texts if option.choices else ():
        if text not in option.choices:
            remedy = did_you_mean(text, option.choices, f"Give one of: {', '.join(option.choices)}.")
            raise UsageError(f"{flag}: '{text}' is not valid.", remedy)
    if option.kind in ("list", "each"):
        return texts
    if option.kind == "limit" and texts[-1:] == ["0"]:
        return 0
    if texts and option.kind in ("count", "limit"):
        return checked(setting_types.count, setting_types.RawText(texts[-1]), flag)
    return texts[-1] if texts else None
