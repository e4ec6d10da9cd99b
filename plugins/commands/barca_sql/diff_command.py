"""The command line of `barca diff`."""

import json
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

from barca_core.model.commands import Command, Option, Reply
from barca_core.plugin import UsageError
from barca_core.service.call import Call, is_file, print_warnings
from barca_sql.diff import diff

_MOST_LINES = 30
_LONGEST = 200


def _diff(call: Call) -> Reply:
    words = [word for word in call.words if not is_file(word, call.host)]
    if not 1 <= len(words) <= 3:
        raise UsageError("`barca diff` takes an asset and up to two versions.", "As in: barca diff model production")
    files = [word for word in call.words if word not in words]
    if server := call.server(files):
        report = server.ask("diff", words[0], ref=words[1:], partition=call.options["partition"])
    else:
        with call.session(files) as session, TemporaryDirectory(prefix="barca-diff-") as spill:
            report = diff(session, words[0], words[1:], call.options["partition"], spill)
    print_warnings(report)
    return Reply(report, lambda: lines(report))


def lines(report: dict[str, Any]) -> Iterator[str]:
    yield from _some("Causes", report["causes"] or ["none"])
    yield from (f"\n{change['diff']}" for change in report["changes"] if change["diff"])
    yield ""
    yield from _some("Value", _described(report["value"]))


def _some(title: str, lines: list[str]) -> Iterator[str]:
    yield f"{title}:"
    yield from (f"  {line}" for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield f"  ...and {len(lines) - _MOST_LINES:,} more, which --json lists."


def _described(value: dict[str, Any]) -> list[str]:
    return ["equal"] if value["equal"] else list(_differences(value)) or ["differs"]


def _differences(value: dict[str, Any]) -> Iterator[str]:
    if "rows_added" in value:
        yield f"rows: {value['rows_added']:,} added, {value['rows_removed']:,} removed"
    for name in ("columns_added", "columns_removed", "columns_retyped", "keys_added", "keys_removed"):
        if value.get(name):
            yield f"{name.replace('_', ' ')}: {', '.join(value[name])}"
    if "old" in value:
        yield _arrow(value["old"], value["new"])
    yield from (f"{name}: {_arrow(*pair)}" for name, pair in value.get("changed", {}).items())
    yield from (f"{label}: {line}" for label, each in value.get("keys", {}).items() for line in _described(each))
    for how in ("added", "removed", "changed"):
        yield from (f"file {how}: {name}" for name in value.get(f"files_{how}", ()))


def _arrow(*values: Any) -> str:
    texts = (json.dumps(value, ensure_ascii=False) for value in values)
    return " → ".join(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..." for text in texts)


COMMAND = Command(
    "Compare two versions of an asset: what changed in their making, and in the value.",
    _diff,
    "ASSET [REF [REF]] [FILES]...",
    (Option("--partition", "Only these keys.", "DIM=A,B", "each"),),
    examples=("barca diff total  # the version before, and the current one", "barca diff total production"),
    uses_server=True,
)
