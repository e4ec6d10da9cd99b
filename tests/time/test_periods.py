from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barca_core.model.periods import Calendar, key_value, span_of, time_range

ZONES = ["UTC", "Europe/Paris", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu"]
UNITS = ["hourly", "daily", "weekly", "monthly"]
INSTANTS = st.integers(*(int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (2010, 2030)))


def texts(unit, zone, day):
    start, end = span_of(day, zone)
    return Calendar(unit, zone).starts(start, end - 1)[1][:-1]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(UNITS), st.sampled_from(ZONES), INSTANTS, st.integers(0, 40))
def test_periods_fill_time_and_shifting_counts_them(unit, zone, instant, count):
    calendar = Calendar(unit, zone)
    later = calendar.shift(instant, count + 1)
    bounds, names = calendar.starts(instant, later - 1)
    assert bounds[0] == calendar.floor(instant) <= instant < bounds[1]
    assert (len(bounds), bounds[-1]) == (count + 2, later)
    assert calendar.shift(later, -count - 1) == bounds[0]
    assert all(start < end for start, end in pairwise(bounds))
    assert len(set(names)) == len(names)
    for start, name in zip(bounds, names, strict=True):
        assert span_of(name, zone).start == start
        shown = datetime.fromtimestamp(start, ZoneInfo(zone))
        assert key_value(name) == (datetime.fromtimestamp(start, UTC) if unit == "hourly" else shown.date())


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Paris", "2025-03-30", 23),
        ("Europe/Paris", "2025-10-26", 25),
        ("America/Sao_Paulo", "2018-11-04", 23),
        ("America/Havana", "2024-11-03", 25),
        ("Australia/Lord_Howe", "2025-04-06", 24),
        ("Australia/Lord_Howe", "2025-10-05", 23),
    ],
)
def test_a_day_on_which_clocks_change_has_the_hours_that_they_show(zone, day, hours):
    names = texts("hourly", zone, day)
    assert len(names) == hours
    assert all(name.startswith(day) and name[14:16] == "00" for name in names)


def test_the_hour_that_repeats_has_two_labels():
    assert texts("hourly", "Europe/Paris", "2025-10-26")[2:4] == ["2025-10-26T02:00+02:00", "2025-10-26T02:00+01:00"]


def test_a_week_is_its_monday_and_a_month_its_first_day():
    assert texts("weekly", "UTC", "2025-03-09") == ["2025-03-03"]
    assert texts("monthly", "UTC", "2025-03-09") == ["2025-03"]
    assert key_value("2025-03") == date(2025, 3, 1)


def test_a_start_is_in_the_dimensions_zone_unless_it_has_an_offset():
    paris = datetime(2025, 1, 1, tzinfo=UTC) - timedelta(hours=1)
    for start in ("2025-01-01", date(2025, 1, 1), datetime(2025, 1, 1), paris, "2024-12-31T23:00Z"):
        assert time_range(start, timezone="Europe/Paris").start == paris.timestamp()
