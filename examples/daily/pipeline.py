"""A café's till: one file lands each day, and four assets follow it."""

import csv
from datetime import date
from pathlib import Path

from barca import Schedule, asset, daily, monthly, previous, sink, window

ZONE = "Europe/Lisbon"
DAYS = daily("2025-02-24", timezone=ZONE)


@asset(partitions={"day": DAYS}, freshness=Schedule("15 3 * * *"))
def takings(day: date) -> int:
    """In cents. A day with no file counts as closed, until one arrives."""
    path = Path(f"landing/{day}.csv")
    if not path.exists():
        return 0
    with path.open(encoding="utf-8-sig", newline="") as file:
        return sum(int(row["cents"]) for row in csv.DictReader(file))


@asset(partitions={"day": DAYS}, inputs={"week": window(takings, before=6)})
def weekly_average(day: date, week: list[int]) -> int:
    return sum(week) // len(week)


@asset(partitions={"day": DAYS}, inputs={"today": takings, "before": previous()})
def balance(day: date, today: int, before: int | None) -> int:
    return (before or 0) + today


@asset(partitions={"month": monthly("2025-02", timezone=ZONE)}, inputs={"days": window(takings, keys=True)})
@sink("reports/month.json")
def report(month: date, days: dict[date, int]) -> dict:
    best = max(days, key=days.__getitem__)
    return {"cents": sum(days.values()), "best_day": str(best), "days_open": sum(map(bool, days.values()))}
