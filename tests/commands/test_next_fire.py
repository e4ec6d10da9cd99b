import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from barca_core.model.errors import UsageError
from barca_core.service.cron import next_fire


def fires(expression, start, count, zone="America/New_York"):
    moment = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).timestamp()
    return [moment := next_fire(expression, moment, zone) for _ in range(count)]


def clock(moments, zone="America/New_York"):
    return [datetime.fromtimestamp(moment, ZoneInfo(zone)).strftime("%m-%d %H:%M%z")[:-2] for moment in moments]


def test_a_time_that_the_clocks_skip_fires_as_they_jump():
    assert clock(fires("30 2 * * *", "2027-03-13 00:00", 3)) == ["03-13 02:30-05", "03-14 03:00-04", "03-15 02:30-04"]


def test_a_time_that_the_clocks_repeat_fires_once():
    assert clock(fires("30 1 * * *", "2027-11-06 12:00", 2)) == ["11-07 01:30-04", "11-08 01:30-05"]


def test_asking_from_inside_the_repeated_hour_does_not_fire_again():
    [first] = fires("30 1 * * *", "2027-11-06 12:00", 1)
    assert clock([next_fire("30 1 * * *", first + 2400, "America/New_York")]) == ["11-08 01:30-05"]


@pytest.mark.parametrize("start", ["2027-03-14 00:10", "2027-11-07 00:10"])
@pytest.mark.parametrize(("expression", "gap"), [("30 * * * *", 3600), ("0 0-23 * * *", 3600), ("*/20 * * * *", 1200)])
def test_hourly_and_faster_schedules_keep_their_pace(start, expression, gap):
    assert {later - earlier for earlier, later in pairwise(fires(expression, start, 14))} == {gap}


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe", "America/Havana", "America/Santiago"])
def test_a_daily_job_fires_on_every_day_of_a_year(zone):
    choose = random.Random(zone)
    for hour in (0, 1, 2):
        moments = fires(f"{choose.randrange(60)} {hour} * * *", "2026-12-31 12:00", 365, zone)
        days = [datetime.fromtimestamp(moment, ZoneInfo(zone)).date() for moment in moments]
        assert {later - earlier for earlier, later in pairwise(days)} == {timedelta(1)}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0 9-9 * * *", ["01-01 09:00:00", "01-02 09:00:00"]),
        ("0 0 * * MON-mon", ["01-04 00:00:00", "01-11 00:00:00"]),
        ("15 */2 * * * *", ["01-01 00:00:15", "01-01 00:02:15"]),
        ("0 0 */2 * mon", ["01-11 00:00:00", "01-25 00:00:00"]),
        ("0 0 2 * mon", ["01-02 00:00:00", "01-04 00:00:00"]),
        ("0 0 L * *", ["01-31 00:00:00", "02-28 00:00:00"]),
        ("0 0 29 2 *", ["02-29 00:00:00", "02-29 00:00:00"]),
    ],
)
def test_fields_mean_what_they_do_in_cron(expression, expected):
    moments = fires(expression, "2027-01-01 00:00", 2, "UTC")
    assert [datetime.fromtimestamp(moment, UTC).strftime("%m-%d %H:%M:%S") for moment in moments] == expected


def test_the_next_fire_is_strictly_later():
    assert [next_fire("* * * * * *", moment, "utc") for moment in (99.999, 100, 100.5)] == [100, 101, 101]


def test_an_unknown_zone_gets_the_nearest_name():
    with pytest.raises(UsageError, match="Europe/Paris"):
        next_fire("* * * * *", 0, "Europe/Pariss")


def test_an_expression_that_matches_no_date_is_a_usage_error():
    with pytest.raises(UsageError, match="matches no date"):
        next_fire("0 0 15 * 1#2", 1_800_000_000, "utc")
