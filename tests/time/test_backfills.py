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


def test_status_sums_up_missing_failed_and_behind_keys_as_ranges(project, at):
    project.pipeline(LEDGER.replace('{"day": DAYS})', '{"day": DAYS}, pin_after=3)'))
    project.write("late/2025-01-24", "not a number")
    at("2025-01-28", "events", code=1)
    project.write("late/2025-01-21", "2")
    project.write("late/2025-01-22", "2")
    keys = project.barca("status", "events", "--as-of", "2025-01-31").by_name["events"]["partitions"]
    assert keys["missing_ranges"] == ["day=2025-01-24", "day=2025-01-28..2025-01-30"]
    assert (keys["failed_ranges"], keys["behind_ranges"]) == (["day=2025-01-24"], ["day=2025-01-21..2025-01-22"])
    assert "2025-01-28..2025-01-30" in project.barca("status", "--as-of", "2025-01-31", "--pretty").stdout


@pytest.mark.parametrize("rows", ["[{'region': 'its own'}]", "__import__('pandas').DataFrame({'region': ['its own']})"])
def test_sql_has_a_typed_column_for_each_dimension(project, at, rows):
    project.pipeline(f"""
        @asset(partitions={{"day": daily("2025-03-01"), "region": partitions(["emea"]), "size": partitions([7])}})
        def a(day, region, size):
            return {rows}
    """)
    at("2025-03-03", "a")
    query = "select * exclude (partition), typeof(day) as kind from a where day > '2025-03-01'"
    assert project.barca("sql", query).json["rows"] == [
        {"region": "its own", "day": "2025-03-02", "size": 7, "kind": "DATE"}
    ]


def test_a_backfill_that_is_killed_resumes_where_it_was(project, at):
    project.pipeline("""
        @asset(partitions={"day": daily("2025-01-01")}, track_reads=False)
        def a(day):
            if day.day == 10 and not Path("go on").exists():
                time.sleep(0.6)
                Path("halfway").touch()
                time.sleep(60)
            time.sleep(0.01)
    """)
    running = project.start("get", "a", "--as-of", "2025-02-01", "-j", "1")
    project.wait_until("halfway")
    running.kill()
    project.finish(running)
    project.write("go on", "")
    assert at("2025-02-01", "a")[1] == {"a": days(1, *range(1, 11))}


def test_a_long_run_says_how_much_time_is_left(monkeypatch, capsys):
    from barca_core.cli import progress

    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    shown = progress.Progress(explain=False, agent=False)
    shown({"type": "node_started", "node_id": "p.py:a"})
    now[0] = 100
    shown({"type": "progress", "executed": 10, "cached": 30, "total": 440})
    assert capsys.readouterr().err == "[barca] 40/440 | 1m 40s, about 1h 06m left | a\n"
