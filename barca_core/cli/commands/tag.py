from collections.abc import Iterator
from typing import Any

from barca_core.cli.commands.versions import PARTITION
from barca_core.model.commands import AT, Command, Option, Reply
from barca_core.model.errors import UsageError
from barca_core.service.call import Call, is_file, print_warnings
from barca_core.service.tagging import tag


def _tag(call: Call) -> Reply:
    words, options = call.words, call.options
    if len(words) < 2 or not all(is_file(word, call.host) for word in words[2:]):
        raise UsageError("`barca tag` takes an asset and a name.", "As in: barca tag model production")
    target, name, *files = words
    at, partition, delete = options["at"], options["partition"], options["delete"]
    if server := call.server(files):
        report = server.post("tag", target=target, name=name, at=at, partition=partition, delete=delete)
    else:
        with call.session(files) as session:
            report = tag(session, target, name, at, partition, delete=delete)
    print_warnings(report)
    return Reply(report, lambda: lines(report))


def lines(report: dict[str, Any]) -> Iterator[str]:
    found, where = report["versions"], ", here and on the remote" * report["shared"]
    what = f"version {found[0]['run_hash'][:8]}" if len(found) == 1 else f"{len(found):,} keys"
    if report["deleted"]:
        yield f"Removed the tag '{report['tag']}' of {report['id']}{where}."
    else:
        yield f"The tag '{report['tag']}' {'now ' * report['moved']}names {what} of {report['id']}{where}."


COMMAND = Command(
    "Name an asset's current result, or an earlier one, and keep it for good.",
    _tag,
    "ASSET NAME [FILES]...",
    (AT, PARTITION, Option("--delete", "Remove the tag.")),
    examples=("barca tag total production", "barca tag total production --delete"),
    uses_server=True,
)
