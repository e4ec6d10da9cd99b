from collections.abc import Iterator
from typing import Any

from barca_core.cli.showing import first_line, one_target, short_names
from barca_core.model.commands import AS_OF, AT, SET, Command, Grid, Reply
from barca_core.model.params import shown as shown_value
from barca_core.service.call import Call, print_warnings
from barca_core.service.versions import why_at
from barca_core.service.why import why

_MOST_LINKS = 12
_MOST_COVERED = 30


def _why(call: Call) -> Reply:
    name, files = one_target(call)
    at = call.options["at"]
    if server := call.server(files):
        report = server.ask("why", name, at=at, as_of=call.as_of, set=call.options["set"])
    else:
        with call.session(files) as session:
            report = why(session, name) if at is None else why_at(session, name, at)
    print_warnings(report)
    return Reply(report, lambda: _lines(report) if at is None else _earlier_lines(report))


def _earlier_lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    from barca_core.cli.commands.versions import version_grid

    yield version_grid(report["versions"][:_MOST_COVERED])
    if report["since"]:
        yield f"\nSince then: {_some(report['since'])}"
    yield from (f"\n{change['diff']}" for change in report["changes"] if change["diff"])
    yield "\nIts hash covered:"
    first, *others = _covered(report["covers"])
    yield Grid(first, others)


def _lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    chain = report["chain"]
    names = short_names(link["id"] for link in chain)
    # In a long chain, the links that only pass a change on say nothing new.
    causes = [link for link in chain[1:] if len(chain) <= _MOST_LINKS or link["reason"] != "upstream_stale"]
    shown = [chain[0], *causes[:_MOST_COVERED]]
    rows = [(names[link["id"]], link["state"], first_line(link["detail"])) for link in shown]
    yield Grid(("NODE", "STATE", "WHY"), rows)
    if len(shown) < len(chain):
        yield f"...and {len(chain) - len(shown):,} more on the way, which --json lists."
    if runs := list(dict.fromkeys(each["run_id"] for each in report["accepted"])):
        yield f"\nA result of it was accepted in place of a run, by `barca accept` (run {_some(runs)})."
    for diff in dict.fromkeys(change["diff"] for link in chain for change in link["changes"] if change["diff"]):
        yield f"\n{diff}"
    yield f"\nThe hash of {names[report['id']]} covers:"
    first, *others = _covered(report["covers"])
    yield Grid(first, others)


def _covered(covers: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "code", _some(covers["code"])
    lists = {
        "inputs": [each["id"] for each in covers["inputs"]],
        "key": covers["dimensions"],
        "variables": covers["variables"],
        "parameters": [f"{name} = {shown_value(value)}" for name, value in covers["params"].items()],
        "packages": [f"{each['name']} {each['version']}" for each in covers["packages"]],
    }
    yield from ((title, _some(items)) for title, items in lists.items() if items)
    for place, file in enumerate(covers["files"][:_MOST_COVERED]):
        yield "" if place else "files", file["detail"]
    if covers["files_total"] > _MOST_COVERED:
        yield "", f"and {covers['files_total'] - _MOST_COVERED:,} more"


def _some(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_COVERED:,} more" if len(items) > _MOST_COVERED else ""
    return ", ".join(items[:_MOST_COVERED]) + more


COMMAND = Command(
    "Trace a node back to what changed, show the diff, and list all that its hash covers.",
    _why,
    "NODE [FILES]...",
    (AT, AS_OF, SET),
    examples=("barca why total", "barca why total --json"),
    listing="chain versions",
    uses_server=True,
)
