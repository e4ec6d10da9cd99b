from collections.abc import Iterator
from typing import Any

from barca_core.cache.reasons import listed
from barca_core.cli.showing import only_files, short_names
from barca_core.model.commands import SET, Command, Grid, Reply
from barca_core.model.params import shown
from barca_core.service.call import Call, print_warnings
from barca_core.service.notices import notices
from barca_core.service.params import list_params


def _params(call: Call) -> Reply:
    with call.session(only_files(call)) as session:
        params = list_params(session.project, session.graph, session.metadata(), session.overrides)
        report = {"params": params, "warnings": list(notices(session, ()))}
    print_warnings(report)
    return Reply(report, lambda: _lines(params))


def _lines(params: list[dict[str, Any]]) -> Iterator[str | Grid]:
    names = short_names({node for each in params for node in each["nodes"]})
    rows = [
        (
            each["name"],
            shown(each["value"]) if each["known"] else "",
            each["source"] or "not set",
            listed([names[node] for node in each["nodes"]]),
        )
        for each in params
    ]
    yield Grid(("NAME", "VALUE", "FROM", "USED BY"), rows) if rows else "No parameters. See: barca docs parameters"


COMMAND = Command(
    "List the parameters, each with its value, where that comes from and the nodes that use it.",
    _params,
    "[FILES]...",
    (SET,),
    examples=("barca params", "barca params --env prod"),
    listing="params",
)
