"""Help, shell completion and usage errors, which typer builds from the commands' declarations."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import typer
from typer.core import TyperCommand

from barca_core.cli.binding import CommandLine, converted, options_of, with_optional_values
from barca_core.cli.showing import short_names
from barca_core.host.plugins import Host
from barca_core.model.commands import Command
from barca_core.model.errors import BarcaError, UsageError, did_you_mean
from barca_core.model.kinds import TRAITS
from barca_core.project.project import Project
from barca_core.service import manual

_ABOUT = "Run the stale steps of a Python pipeline in parallel, and cache every result."
_EXAMPLES = (
    "barca list  # what barca found in this project",
    "barca get total  # compute an asset, or serve it from the cache",
    "barca docs  # the manual",
)
# By the word for a command's first argument, the kinds of node that completion offers.
_KINDS: dict[str, Sequence[str]] = {"ASSET": ["asset"], "TASK": ["task"], "TARGET": [*TRAITS], "NODE": [*TRAITS]}


class _TyperCommand(TyperCommand):
    """A typer command whose usage line comes from barca's declaration."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """The declaration spells out the arguments, which typer holds as one list of words."""
        return [self.options_metavar or ""]


def bind_slowly(project: Project, host: Host, argv: Sequence[str]) -> CommandLine | None:
    """None if typer has dealt with the command line, as it does with `--help`."""
    commands = _commands(host)
    if argv and not argv[0].startswith("-") and argv[0] not in commands:
        if any(fault.plugin == argv[0] for fault in host.registry.faults):
            host.registry.entry("command", argv[0])
        remedy = f"For an asset, run: barca get {argv[0]}. `barca --help` lists commands."
        if host.disabled:
            remedy = f"barca.toml disables these plugins: {', '.join(host.disabled)}. `barca --help` lists commands."
        raise UsageError(f"There is no command '{argv[0]}'.", did_you_mean(argv[0], commands, remedy))
    app = typer.Typer(
        help=_ABOUT,
        epilog=_epilog(_EXAMPLES),
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(lambda: None)
    bound: list[CommandLine] = []
    for name, command in commands.items():
        function = _function(name, command, bound.append, partial(_node_names, project, host))
        usage = f"{command.arguments} [OPTIONS]".strip()
        summary, epilog = command.summary, _epilog(command.examples)
        app.command(name, cls=_TyperCommand, help=summary, short_help=summary, options_metavar=usage, epilog=epilog)(
            function
        )
    chosen = commands.get(argv[0]) if argv else None
    try:
        app(with_optional_values(chosen, argv) if chosen else list(argv) or ["--help"], "barca", standalone_mode=False)
    except typer.TyperException as error:
        flags = [flag for option in options_of(chosen) for flag in option.flags.split()] if chosen else []
        see = f"See `barca {argv[0]} --help`." if chosen else "The command comes first. See `barca --help`."
        if unknown := getattr(error, "option_name", None) if hasattr(error, "possibilities") else None:
            raise UsageError(f"There is no option {unknown}.", did_you_mean(unknown, flags, see)) from None
        raise UsageError(error.format_message(), see) from None
    return bound[0] if bound else None


def _commands(host: Host) -> dict[str, Command]:
    commands = {}
    # The built-in commands have the lowest priority, and help starts with them.
    for provider in sorted(host.registry.providers("command"), key=lambda provider: provider.priority):
        try:
            commands[provider.name] = host.registry.load("command", provider.name)
        except BarcaError:
            # Running it by name reports why.
            continue
    return commands


def _function(
    name: str,
    command: Command,
    accept: Callable[[CommandLine], None],
    complete: Callable[[str, Sequence[str]], list[str]],
) -> Callable[..., None]:
    def function(words: list[str] | None = None, **options: Any) -> None:
        given = {key: [""] if value is True else value for key, value in options.items() if value}
        accept(CommandLine(name, words or [], converted(name, command, words or [], given)))

    def parameter(key: str, annotation: Any, default: Any) -> inspect.Parameter:
        return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    def node_names(incomplete: str) -> list[str]:
        return complete(incomplete, _KINDS["NODE"])

    def first_word(ctx: typer.Context, incomplete: str) -> list[str]:
        """With nothing on offer, the shell completes file names."""
        if ctx.params.get("words"):
            return []
        if "TOPIC" in command.arguments:
            return manual.names()
        if name == "get":
            return complete(incomplete, ("asset", "sensor", "check"))
        kinds = next((kinds for word, kinds in _KINDS.items() if word in command.arguments), None)
        return complete(incomplete, kinds) if kinds else []

    words = typer.Argument(None, metavar="", hidden=True, show_default=False, autocompletion=first_word)
    parameters = [parameter("words", list[str] | None, words)] if command.arguments else []
    for option in options_of(command):
        completion = _fixed(option.choices) if option.choices else None
        declared = typer.Option(
            None if option.metavar else False,
            *option.flags.split(),
            help=option.help,
            metavar=option.metavar or None,
            show_default=False,
            autocompletion=node_names if option.name in ("refresh", "step", "target") else completion,
        )
        parameters.append(parameter(option.name, list[str] | None if option.metavar else bool, declared))
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def _fixed(choices: Sequence[str]) -> Callable[[], list[str]]:
    return lambda: list(choices)


def _node_names(project: Project, host: Host, incomplete: str, kinds: Sequence[str]) -> list[str]:
    from barca_core.graph.load import load_graph

    before, comma, _ = incomplete.rpartition(",")
    try:
        nodes = load_graph(project, host.registry).nodes.values()
    except BarcaError:
        return []
    names = short_names(node.id for node in nodes)
    # Shells insert an offer without quoting it, and zsh evaluates it.
    plain = [names[node.id] for node in nodes if node.kind in kinds and re.fullmatch(r"[\w./:-]+", names[node.id])]
    return sorted(before + comma + name for name in plain)


def _epilog(examples: Sequence[str]) -> str:
    # \b keeps the lines from being wrapped into one paragraph.
    return "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples) if examples else ""
