"""Tells a garbled ledger from a fault in barca. It reads everything, so it is asked only after an unexpected error."""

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
        path, _, _, size, cache_key, *_ = Result(*fields)
        str.encode(path), int.bit_length(size), int(cache_key, 16)
    elif table == "heads" and (page := LatestResults(*fields).page):
        _parse("pages", page)
    elif table == "pages":
        for *_, result in zip(*ResultTable(*fields), strict=True):
            if result:
                _parse("results", result)
