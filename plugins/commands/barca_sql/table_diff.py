"""Compares two stored tables in DuckDB, which reads them a piece at a time and spills what doesn't fit."""

from functools import cache
from typing import Any

import duckdb

from barca_core.plugin import InfraError
from barca_core.plugin.tables import quoted
from barca_sql.query import interruptibly

_MEMORY = "500MB"
_NUMBERS = ("INT", "FLOAT", "DOUBLE", "DECIMAL")


def compare_tables(old: Any, new: Any, spill: str) -> dict[str, Any]:
    """Takes two relations of the default connection. Rows are matched on the columns that both have, in any order."""
    before, after = (dict(zip(each.columns, map(str, each.types), strict=True)) for each in (old, new))
    shared = [name for name in after if name in before]
    retyped = [name for name in shared if before[name] != after[name]]
    as_text = {name for name in retyped if not (_is_number(before[name]) and _is_number(after[name]))}
    columns = ", ".join(f"{quoted(name)}{'::VARCHAR' * (name in as_text)} AS c{n}" for n, name in enumerate(shared))
    sides = [each.project(f"{columns or 0}, {sign} AS side") for each, sign in ((old, -1), (new, 1))]
    groups = ", ".join(f"c{n}" for n in range(len(shared)))
    surplus = sides[0].union(sides[1]).aggregate("sum(side)::BIGINT AS n", groups)
    counts = surplus.aggregate("coalesce(sum(greatest(n, 0)), 0), coalesce(sum(greatest(-n, 0)), 0)")
    try:
        _limit_memory(spill)
        rows = interruptibly(lambda: dict(zip(("rows_added", "rows_removed"), counts.fetchall()[0], strict=True)))
    except duckdb.Error as error:
        raise InfraError(f"The tables could not be compared: {error}", "Check the space in TMPDIR.") from None
    found = {
        **rows,
        "columns_added": [name for name in after if name not in before],
        "columns_removed": [name for name in before if name not in after],
        "columns_retyped": retyped,
    }
    return {"equal": not any(found.values()), **found}


def _is_number(kind: str) -> bool:
    return kind.partition("(")[0].removesuffix("EGER").endswith(_NUMBERS)


@cache
def _limit_memory(spill: str) -> None:
    """Once in a process, since DuckDB can't change a folder that it has used."""
    duckdb.execute(f"SET memory_limit = '{_MEMORY}'; SET threads = 2; SET enable_progress_bar = false")
    duckdb.execute("SET temp_directory = '{}'".format(spill.replace("'", "''")))
