"""Makes a table of each input, whatever its result is."""

from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import duckdb

from barca_core.model.errors import StepFailed
from barca_core.model.nodes import Input
from barca_sql.records import records_table

_PLAIN = (dict, list, str, bytes, int, float, Decimal, date, time, timedelta, type(None))


def as_relation(value: Any, edge: Input) -> Any:
    if isinstance(value, duckdb.DuckDBPyRelation):
        return value
    values: list[Any] = [[] if value is None and edge.mode == "previous" else value]
    keys = {}
    if edge.selector.as_table:
        values, names = list(value.values()), edge.selector.over
        keys = {name: [key[at] if len(names) > 1 else key for key in value] for at, name in enumerate(names)}
    # numpy's numbers.
    values = [each.item() if getattr(each, "shape", None) == () else each for each in values]
    for each in values:
        if not isinstance(each, _PLAIN):
            raise StepFailed(
                f"the query can't read {edge.node}, since it holds a value of type {type(each).__name__}.",
                "Have it return tables only, or only plain values, lists and dicts.",
            )
    own = {name.lower() for name in records_table(values, {}).column_names} if keys else set()
    return duckdb.from_arrow(records_table(values, {name: keys[name] for name in keys if name.lower() not in own}))
