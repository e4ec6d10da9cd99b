"""The `barca` command."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from barca_core.cli.binding import bind
from barca_core.cli.printing import print_error, print_reply, wants_json
from barca_core.cli.streams import set_up_streams
from barca_core.host.hangup import treat_hangup_as_sigterm
from barca_core.host.leaving import leave
from barca_core.host.plugins import Host
from barca_core.host.stack_room import with_stack_room
from barca_core.model.commands import Command
from barca_core.model.errors import BarcaError, Cancelled, InfraError, UsageError
from barca_core.project.project import Project, find_project
from barca_core.project.settings import Settings, variable_warnings
from barca_core.service.call import Call, Prepare, print_warning


@with_stack_room
def main() -> NoReturn:
    # A command builds many small objects and no garbage to speak of. One that runs for long turns this back on.
    gc.disable()
    if os.getpid() == 1:
        from barca_core.cli.init_process import fork_from_init

        fork_from_init()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    treat_hangup_as_sigterm()
    set_up_streams()
    leave(run(sys.argv[1:]))


def run(argv: Sequence[str], prepare: Prepare | None = None) -> int:
    as_json = wants_json(argv, os.environ.get("BARCA_OUTPUT"))
    try:
        return _dispatch(_spelled_out(argv), as_json, prepare)
    except KeyboardInterrupt:
        error: BarcaError = Cancelled("The command was cancelled.")
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. That also ends a command that invoked this one.
        if prepare:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    except MemoryError:
        error = InfraError("barca ran out of memory.", "Narrow the command with a target or --partition.")
    except OSError as fault:
        error = InfraError(f"{fault}", "Check the path, its permissions and the free space, then try again.")
    except BarcaError as raised:
        error = raised
    with suppress(OSError):
        print_error(error, as_json)
    return error.code


def _spelled_out(argv: Sequence[str]) -> Sequence[str]:
    if list(argv) in (["--version"], ["-V"]):
        return ["version"]
    return [*argv[1:2], "--help"] if argv and argv[0] == "help" else argv


def _dispatch(argv: Sequence[str], as_json: bool, prepare: Prepare | None) -> int:
    project, host, mistake = _open()
    registry = host.registry
    bound = None
    if argv and argv[0] in registry.names("command"):
        command: Command = registry.load("command", argv[0])
        bound = bind(argv[0], command, argv[1:])
    if bound is None:
        from barca_core.cli.typer_app import bind_slowly

        if (bound := bind_slowly(project, host, argv)) is None:
            return 0
    name, words, options = bound
    command = registry.load("command", name)
    if mistake and not (command.prefers_text or command.checks_settings):
        raise mistake
    for warning in variable_warnings(project.environ):
        print_warning(warning)
    if command.prefers_text:
        as_json = options["json"]
    project = project._replace(chosen_env=options.get("env"))
    reply = command.run(Call(name, words, options, as_json, project, host, run, prepare))
    try:
        print_reply(command, reply, options.get("fields"), as_json)
    except BrokenPipeError:
        # A failure keeps its exit status, whether or not anyone reads the reply.
        if prepare or not reply.error:
            raise
    if reply.error:
        raise reply.error
    return 0


def _open() -> tuple[Project, Host, UsageError | None]:
    """Help and the manual have to work while barca.toml is wrong, so its mistake is held back."""
    try:
        project = find_project()
        return project, Host(project.settings.disable, project.settings.plugins), None
    except UsageError as mistake:
        return Project(os.curdir, os.curdir, Settings(), {}), Host((), {}), mistake
