"""What the inspecting commands share: `--limit`, arguments, and the wording of times and names."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from barca_core.cache.keys import without_file
from barca_core.model.commands import Option
from barca_core.model.errors import UsageError
from barca_core.service.call import Call, is_file


def limit_options(things: str, in_a_table: int) -> tuple[Option, Option]:
    return (
        Option(
            "--limit -l", f"The most {things} to list. Default: {in_a_table} in a table, all in JSON.", "N", "limit"
        ),
        Option("--all", f"List all {things}."),
    )


def only_files(call: Call) -> list[str]:
    for word in call.words:
        if not is_file(word, call.host):
            raise UsageError(
                f"`barca {call.command}` takes files and folders, and '{word}' is neither.",
                f"End a folder with a slash. For one node and what it needs, run: barca status {word}",
            )
    return list(call.words)


def one_target(call: Call) -> tuple[str, list[str]]:
    targets, files = call.targets_and_files()
    if len(targets) != 1:
        raise UsageError(f"`barca {call.command}` needs the name of one node.", "`barca list` shows them all.")
    return targets[0], files


def rest_of(report: dict[str, Any], key: str) -> Iterator[str]:
    if report.get("truncated"):
        yield f"\nShowing {len(report[key]):,} of {report['total']:,} {key}. Pass --all or --limit N for more."


def short_names(ids: Iterable[str]) -> dict[str, str]:
    """By id, the function's name, or the id itself where two share a name."""
    names = {node_id: without_file(node_id) for node_id in ids}
    uses = Counter(names.values())
    return {node_id: name if uses[name] == 1 else node_id for node_id, name in names.items()}


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{seconds * 1000:.{int(seconds < 0.01)}f}ms"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{seconds:.1f}s"


def age(timestamp: str | None) -> str:
    """Of a time in UTC, as replies give them."""
    from datetime import datetime

    if not timestamp:
        return ""
    seconds = max(time.time() - datetime.fromisoformat(f"{timestamp}Z").timestamp(), 0)
    unit, length = next(each for each in (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)) if seconds + 1 >= each[1])
    return f"{(seconds + 1) // length:.0f}{unit} ago"


def first_line(text: str | None) -> str:
    return (text or "").partition("\n")[0][:200]
