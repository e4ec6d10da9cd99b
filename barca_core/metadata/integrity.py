"""Tells a damaged metadata.db from a fault in barca. It reads everything, so it runs only after an unexpected error."""

from barca_core.metadata.database import Database
from barca_core.metadata.latest_results import LatestResults, ResultTable
from barca_core.model.packing import unpack
from barca_core.model.results import Result


def check_records(database: Database) -> None:
    database.verify()
    for table in ("results", "heads", "pages", "exports", "parts", "traces", "baselines", "needs", "steps"):
        try:
            for (packed,) in database.read(f"SELECT packed FROM {table}"):
                _parse(table, packed)
        except (ValueError, TypeError):
            raise database.damaged(f"a record in its table '{table}' can't be read") from None


def _parse(table: str, packed: bytes) -> None:
    fields = unpack(packed)
    if table == "results":
        found = Result(*fields)
        # Each raises on a value of the wrong type.
        str.encode(found.path), int.bit_length(found.size), int(found.cache_key, 16)
    elif table == "heads" and (page := LatestResults(*fields).page):
        _parse("pages", page)
    elif table == "pages":
        for *_, result in zip(*ResultTable(*fields), strict=True):
            if result:
                _parse("results", result)
