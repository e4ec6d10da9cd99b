from collections.abc import Iterator
from typing import Any

from barca_core.model.commands import Command, Grid, Option, Reply
from barca_core.model.errors import UsageError
from barca_core.service.call import Call
from barca_core.service.manual import page, topics


def _docs(call: Call) -> Reply:
    if len(call.words) + call.options["all"] > 1:
        raise UsageError("`barca docs` takes one topic, or --all.", "`barca docs` lists the topics.")
    if call.words:
        found = page(call.words[0])
        return Reply(found, lambda: [found["content"].rstrip()])
    index = topics()
    if not call.options["all"]:
        return Reply({"topics": index}, lambda: _index(index))
    pages = [topic | page(topic["name"]) for topic in index]
    return Reply({"topics": pages}, lambda: ["\n".join(each["content"] for each in pages).rstrip()])


def _index(index: list[dict[str, Any]]) -> Iterator[str | Grid]:
    yield "# The barca manual\n\nRead a page with `barca docs TOPIC`.\n"
    yield Grid(("TOPIC", "SUMMARY"), [(topic["name"], topic["summary"]) for topic in index])


COMMAND = Command(
    "Print a page of the manual as Markdown, or list its topics.",
    _docs,
    "[TOPIC]",
    (Option("--all", "Print every page."),),
    examples=("barca docs", "barca docs cache", "barca docs agents  # a short guide for AI agents"),
    listing="topics",
    uses_env=False,
    prefers_text=True,
)
