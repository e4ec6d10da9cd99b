"""`barca stale`: the nodes that have a result, but not a current one."""

from barca_core.model.commands import Command, Reply
from barca_core.service.call import Call
from barca_core.service.status import status


def stale(call: Call) -> Reply:
    with call.session(call.words) as session:
        names = [node["name"] for node in status(session, states=["stale"])["nodes"]]
    return Reply({"stale": names}, lambda: names or ["Nothing is stale."])


COMMAND = Command("List the stale nodes.", stale, "[FILES]...", examples=("barca stale", "barca stale pipelines/"))
