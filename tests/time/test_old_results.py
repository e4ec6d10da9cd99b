"""max_age, lookback and pin_after."""

from test_windows import days

RATES = """
    @asset(max_age="6h")
    def rates():
        return 1

    @asset(inputs={"rates": rates})
    def a(rates):
        return rates
"""
EVENTS = """
    DAYS = daily("2025-03-01")

    @asset(partitions={"day": DAYS})
    def raw(day):
        return day.day

    @asset(partitions={"day": DAYS}, inputs={"raw": raw}, KEYWORDS)
    def events(day, raw):
        return raw

    @asset(partitions={"day": DAYS}, inputs={"events": events})
    def a(day, events):
        return events
"""


def test_a_result_past_its_max_age_is_stale_and_its_consumers_follow(project, at):
    project.pipeline(RATES)
    at("2025-03-01T00:00", "a")
    assert at("2025-03-01T05:59", "a")[1] == {}
    assert "max_age" in project.barca("why", "rates", "--as-of", "2025-03-01T06:00").json["detail"]
    assert list(at("2025-03-01T06:00", "a")[1]) == ["rates", "a"]
    assert at("2025-03-01T11:00", "a")[1] == {}
    assert project.get("a").ran == ["a", "rates"]
    assert at("2025-03-01T11:00", "a")[1] == {}


def test_a_result_dated_after_the_clock_is_stale(project, at):
    project.pipeline(RATES)
    at("2125-01-01", "a")
    assert project.get("a").steps == 2


def test_max_age_is_in_no_hash_and_cutoff_stops_its_wave(project, at):
    project.pipeline(RATES.replace('max_age="6h"', "cutoff=True"))
    at("2025-03-01", "a")
    project.replace("p.py", "cutoff=True", 'cutoff=True, max_age="forever"')
    assert at("2026-03-01", "a")[1] == {}
    project.replace("p.py", "forever", "2d")
    assert at("2025-03-02", "a")[1] == {}
    assert list(at("2025-03-03", "a")[1]) == ["rates"]


def test_a_colleague_takes_a_shared_result_only_while_it_is_young(project, new_project, tmp_path):
    steps = []
    for number, time in enumerate(("00:00", "05:00", "07:00", "08:00")):
        checkout = new_project(f"checkout {number}")
        checkout.pipeline(RATES)
        remote = {"BARCA_REMOTE_URI": str(tmp_path / "remote")}
        steps.append(checkout.get("a", "--as-of", f"2025-03-01T{time}", env=remote).steps)
    assert steps == [2, 0, 2, 0]


def test_lookback_computes_a_key_again_as_each_of_the_next_periods_ends(project, at):
    project.pipeline(EVENTS.replace("KEYWORDS", "lookback=2"))
    assert at("2025-03-05", "a")[1]["events"] == days(3, 1, 2, 3, 4)
    assert at("2025-03-05T23:00", "a")[1] == {}
    assert at("2025-03-06", "a")[1] == {"raw": days(3, 5), "events": days(3, 3, 4, 5), "a": days(3, 3, 4, 5)}
    assert at("2025-03-11", "a")[1]["events"] == days(3, *range(4, 11))
    assert at("2025-03-11", "a")[1] == {}


def test_pin_after_keeps_old_keys_and_runs_nothing_above_them(project, at):
    project.pipeline(EVENTS.replace("KEYWORDS", "pin_after=2"))
    at("2025-03-06", "a")
    project.replace("p.py", "return day.day", "return -day.day")
    value, ran = at("2025-03-06", "a")
    assert list(value.values()) == [1, 2, 3, -4, -5]
    assert ran == dict.fromkeys(("raw", "events", "a"), days(3, 4, 5))
    assert at("2025-03-06", "a")[1] == {}

    refreshed = project.get("a", "--as-of", "2025-03-06", "--refresh", "events")
    assert (refreshed.steps, [each["kind"] for each in refreshed.json["warnings"]]) == (4, ["pins_kept"])
    at("2025-03-06", "a", "--refresh", "events", "--partition", "day=2025-03-02..2025-03-03")
    assert at("2025-03-06", "a") == ({f"day=2025-03-0{abs(n)}": n for n in (1, -2, -3, -4, -5)}, {})

    project.replace("p.py", "2025-03-01", "2025-02-28")
    assert at("2025-03-06", "a")[1]["events"] == ["2025-02-28"]


def test_pin_after_with_keys_that_another_node_lists(project, at):
    project.pipeline("""
        @sensor
        def shops():
            return Path("shops").read_text().split()

        @asset(partitions={"day": daily("2025-03-01"), "shop": partitions_from(shops)})
        def raw(day, shop):
            return 1

        @asset(partitions={"day": partitions_from(raw)}, pin_after=1)
        def a(day, shop, raw):
            return raw
    """)
    project.write("shops", "x")
    at("2025-03-03", "a")
    project.write("shops", "x y")
    project.replace("p.py", "return 1", "return 2")
    value, ran = at("2025-03-03", "a")
    assert (list(value.values()), len(ran["raw"])) == ([1, 2, 2, 2], 3)
