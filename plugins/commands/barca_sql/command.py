"""The command line of `barca sql`."""

import json
from collections.abc import Iterator
from typing import Any

from barca_core.model.commands import AS_OF, SET, Command, Grid, Option, Reply
from barca_core.plugin import InfraError, UsageError
from barca_core.service.call import Call, is_file, print_warnings

_ROWS = 100
_LONGEST_CELL = 200


def _sql(call: Call) -> Reply:
    if not call.words or not all(is_file(word, call.host) for word in call.words[1:]):
        remedy = 'Put it in quotes, before any files: barca sql "select * from orders". "show tables" lists the views.'
        raise UsageError("`barca sql` takes one query.", remedy)
    limit = call.limit(_ROWS, _ROWS)
    try:
        from barca_sql.query import query
    except ModuleNotFoundError as error:
        raise InfraError(f"`barca sql` needs the library {error.name}.", f"Run: pip install {error.name}") from None
    with call.session(call.words[1:]) as session:
        report = query(session, call.words[0], limit)
    print_warnings(report)
    return Reply(report, lambda: _lines(report))


def _lines(report: dict[str, Any]) -> Iterator[str | Grid]:
    yield Grid(report["columns"], [list(map(_cell, row.values())) for row in report["rows"]])
    if report["truncated"]:
        yield f"\nShowing {len(report['rows']):,} of {report['total']:,} rows. Pass --all or --limit N for more."


def _cell(value: Any) -> str:
    text = "NULL" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."


COMMAND = Command(
    "Query stored results with DuckDB. Each node's result is a view named after it.",
    _sql,
    "QUERY [FILES]...",
    (
        Option("--limit -l", f"The most rows to print. Default: {_ROWS}.", "N", "limit"),
        Option("--all", "Print every row."),
        AS_OF,
        SET,
    ),
    examples=(
        'barca sql "show tables"',
        'barca sql "select count(*) as n from orders"',
        "barca sql \"from sales where partition = 'region=emea'\" --all",
    ),
    listing="rows",
)
