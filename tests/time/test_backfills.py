import pytest
from test_windows import LEDGER, SALES, days


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2025-01-30..2025-02-01", days(1, 30, 31) + days(2, 1)),
        ("..2025-01-21", days(1, 20, 21)),
        ("2025-02-02..", days(2, 2, 3)),
        ("2025-02..2030-01-01", days(2, 1, 2, 3)),
        ("2025-02-02..latest,2025-01-20", days(1, 20) + days(2, 2, 3)),
        ("latest", days(2, 3)),
        ("2020-01-01..2020-02-01", None),
    ],
)
def test_a_range_is_inclusive_and_clipped(project, at, text, expected):
    project.pipeline(LEDGER)
    assert at("2025-02-04", "events", "--partition", f"day={text}")[1].get("events") == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2025-02-02..2025-02-01", "ends before it starts"),
        ("2025-02-02..soon", "'soon' is not a date"),
        ("2025-02-09", "The keys run from 2025-01-20 to 2025-02-03."),
    ],
)
def test_a_bad_range_is_a_usage_error(project, text, words):
    project.pipeline(LEDGER)
    assert words in project.error("get", "events", "--as-of", "2025-02-04", "--partition", f"day={text}")


def test_a_range_is_special_only_in_a_time_dimension(project):
    project.pipeline("""
        @asset(partitions={"k": partitions(["a..b", "latest", "z"])})
        def a(k):
            return k
    """)
    assert list(project.get("a", "--partition", "k=a..b,latest").value.values()) == ["a..b", "latest"]


def test_a_refresh_applies_only_inside_the_range(project, at):
    project.pipeline(LEDGER)
    at("2025-02-04")
    ran = at("2025-02-04", "rolling", "--refresh", "events", "--partition", "day=2025-01-25")[1]
    assert ran == {"events": days(1, 25), "rolling": days(1, 25)}
    assert at("2025-02-04", "rolling")[1] == {"rolling": days(1, 26, 27)}


def test_a_limit_takes_the_newest_stale_keys_or_with_previous_the_oldest(project, at):
    project.pipeline(LEDGER)
    assert project.barca("get", "rolling", "--as-of", "2025-02-01", "--limit", "2", "--dry-run").json["summary"] == {
        "will_run": 6,
        "cached": 0,
        "unknown": 0,
    }
    assert at("2025-02-01", "rolling", "--limit", "2")[1] == {
        "events": days(1, 28, 29, 30, 31),
        "rolling": days(1, 30, 31),
    }
    assert at("2025-02-01", "rolling", "--limit", "1")[1] == {"events": days(1, 27), "rolling": days(1, 29)}
    assert at("2025-02-01", "balance", "--limit", "2")[1] == dict.fromkeys(("events", "balance"), days(1, 20, 21))


def test_a_limit_counts_keys_of_two_dimensions_that_a_sensor_lists(project, at):
    project.pipeline(
        SALES.replace('partitions(["emea", "apac"])', "partitions_from(regions)").replace(
            "    @asset",
            """
    @sensor
    def regions():
        return ["apac", "emea"]

    @asset""",
        )
        + """
    @asset(partitions={"day": partitions_from(sales)})
    def a(day, region, sales):
        return sales
    """
    )
    newest = ["2025-03-03,region=apac", "2025-03-04,region=apac", "2025-03-04,region=emea"]
    assert at("2025-03-05", "a", "--limit", "3")[1] == {"regions": "", "sales": newest, "a": newest}


def test_the_newest_go_first_and_each_keys_chain_is_finished_before_the_next(project):
    project.pipeline("""
        def note(name, day):
            time.sleep(0.1)
            print(name, day.day)

        @asset(partitions={"day": daily("2025-03-01")})
        def a(day):
            note("a", day)

        @asset(partitions={"day": partitions_from(a)})
        def b(day):
            note("b", day)

        @asset(partitions={"day": partitions_from(b)})
        def c(day):
            note("c", day)
    """)
    lines = project.barca("get", "c", "--as-of", "2025-03-04", "-j", "1").stderr.splitlines()
    assert [line[-3:] for line in lines if "[p.py" in line] == [f"{name} {day}" for day in (3, 2, 1) for name in "abc"]
