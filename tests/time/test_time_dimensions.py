import json

import pytest

DAYS = """
    @asset(partitions={"day": daily("2025-03-01")})
    def a(day):
        return day.day
"""


def test_a_key_exists_once_its_period_has_ended(project, at):
    project.pipeline(DAYS)
    assert at("2025-03-01T23:59", "a") == ({}, {})
    assert at("2025-03-03", "a") == ({"day=2025-03-01": 1, "day=2025-03-02": 2}, {"a": ["2025-03-01", "2025-03-02"]})
    assert at("2025-03-03T23:00", "a")[1] == {}
    assert at("2025-03-04", "a")[1] == {"a": ["2025-03-03"]}
    assert project.get("a", env={"BARCA_AS_OF": "2025-03-02"}).value == {"day=2025-03-01": 1}


def test_the_start_and_the_end_are_in_no_hash(project, at):
    project.pipeline(
        'DAYS = daily("2025-03-02")\n' + DAYS.replace('daily("2025-03-01")', "DAYS").replace("\n    ", "\n")
    )
    at("2025-03-05", "a")
    project.replace("p.py", '"2025-03-02"', '"2025-03-01", end="2025-03-03"')
    value, ran = at("2025-03-09", "a")
    assert (len(value), ran) == (3, {"a": ["2025-03-01"]})


@pytest.mark.parametrize(
    ("dimension", "imports"),
    [
        ("times.DAYS", False),
        ("DAYS", False),
        ("daily(date(2025, 3, 1), timezone=times.ZONE)", False),
        ("daily(start=times.FIRST, timezone='Europe/Paris')", False),
        ("daily(date(2025, 3, 2) - timedelta(1), timezone=ZoneInfo(times.ZONE))", True),
        ("times.COMPUTED", True),
    ],
)
def test_planning_imports_only_for_arguments_that_need_it(project, at, dimension, imports):
    project.write(
        "times.py",
        """
        import datetime as dt
        import barca
        ZONE = "Europe/Paris"
        FIRST = dt.date(2025, 3, 1)
        DAYS = barca.daily(FIRST, timezone=ZONE)
        COMPUTED = barca.daily("-".join(["2025", "03", str(dt.date(2025, 3, 1).day).zfill(2)]), timezone=ZONE)
        """,
    )
    project.pipeline(f"""
        from datetime import date, timedelta
        from zoneinfo import ZoneInfo
        import times
        from times import DAYS
        open("imported", "a").close()

        @asset(partitions={{"day": {dimension}}})
        def a(day):
            return context().period[0].isoformat()
    """)
    assert project.barca("plan", "--as-of", "2025-03-02T23:00").json["total_steps"] == 2
    assert (project.root / "imported").exists() == imports
    assert at("2025-03-01T23:00", "a")[0] == {"day=2025-03-01": "2025-03-01T00:00:00+01:00"}


def test_each_unit_has_its_keys_and_a_str_parameter_gets_their_text(project, at):
    project.pipeline("""
        @asset(partitions={"hour": hourly("2025-10-26T02:00+02:00", "2025-10-26T02:30+01:00", timezone="Europe/Paris")})
        def hours(hour):
            return [hour.isoformat(), (context().period[1] - hour).seconds, context().key]

        @asset(partitions={"week": weekly("2025-10-15", "2025-10-15"), "month": partitions(["x"])})
        def weeks(week, month):
            return repr(week)

        @asset(partitions={"month": monthly("2025-09-15")})
        def months(month: str):
            return month
    """)
    assert list(at("2025-10-27", "hours")[0].values()) == [
        ["2025-10-26T02:00:00+02:00", 3600, "hour=2025-10-26T02:00+02:00"],
        ["2025-10-26T02:00:00+01:00", 3600, "hour=2025-10-26T02:00+01:00"],
    ]
    assert at("2025-10-27", "weeks")[0] == {"month=x,week=2025-10-13": "datetime.date(2025, 10, 13)"}
    assert at("2025-10-27", "months")[0] == {"month=2025-09": "2025-09"}


def test_the_running_period_is_computed_again_once_it_has_ended_and_its_consumers_follow(project, at):
    project.pipeline(
        DAYS.replace('01")', '01", current=True)')
        + """
    @asset(partitions={"day": partitions_from(a)})
    def b(day, a):
        return a
    """
    )
    at("2025-03-01T10:00", "b")
    assert at("2025-03-01T20:00", "b")[1] == {}
    assert at("2025-03-02T01:00", "b")[1] == {name: ["2025-03-01", "2025-03-02"] for name in "ab"}
    assert at("2025-03-02T02:00", "b")[1] == {}


def test_a_key_that_is_computed_ahead_of_real_time_is_not_pinned(project, at):
    project.pipeline(DAYS.replace("2025", "2125").replace(")})", ")}, pin_after=1)"))
    at("2125-03-04", "a")
    project.replace("p.py", "day.day", "-day.day")
    assert list(at("2125-03-04", "a")[0].values()) == [-1, -2, -3]


def test_context_names_the_step_and_counts_attempts(project, at):
    project.pipeline("""
        @asset(retries=2)
        def a():
            step = context()
            assert step.attempt == 2
            return [step.period, step.env, step.node, step.key, len(step.run_id)]

        @asset(partitions={"day": daily("2025-03-01")}, batch="all")
        def b(day):
            return {each: [moment.day for moment in context().period] for each in day}
    """)
    assert at("2025-03-04", "a", "--env", "dev")[0] == [None, "dev", "p.py:a", None, 12]
    assert list(at("2025-03-04", "b")[0].values()) == [[1, 4]] * 3


def test_the_same_function_in_two_files_is_told_its_own_node(project, at):
    project.write("helper.py", "import barca\ndef whose():\n    return barca.context().node\n")
    code = "from barca import asset\nfrom helper import whose\n@asset()\ndef a():\n    return whose()\n"
    for file in ("one.py", "two.py"):
        project.write(file, code)
    assert [at("2025-03-04", node)[0] for node in ("one.py:a", "two.py:a")] == ["one.py:a", "two.py:a"]


def test_a_task_with_periods_runs_each_key_once_unless_it_is_named_or_its_input_changes(project):
    project.pipeline(
        DAYS
        + """
    @task(partitions={"day": partitions_from(a)})
    def send(day, a):
        print("sent", a)
    """
    )

    def sent(time, *arguments):
        done = project.barca("run", "send", "--as-of", time, *arguments)
        return sorted(line.split()[-1] for line in done.stderr.splitlines() if "sent" in line)

    assert sent("2025-03-03") == ["1", "2"]
    assert project.barca("run", "send", "--as-of", "2025-03-04", "--dry-run").json["summary"]["will_run"] == 2
    project.replace("p.py", "print(", "print('now', ")
    assert sent("2025-03-04") == ["3"]
    assert sent("2025-03-04", "--partition", "day=2025-03-02") == ["2"]
    assert sent("2025-03-04") == []
    project.replace("p.py", "day.day", "day.day * 10")
    assert sent("2025-03-04") == ["10", "20", "30"]


def test_keys_that_are_equal_never_share_a_result_in_a_batch(project):
    project.pipeline("""
        from datetime import datetime
        from zoneinfo import ZoneInfo
        HOURS = [datetime(2025, 10, 26, 2, fold=fold, tzinfo=ZoneInfo("Europe/Paris")) for fold in (1, 0)]

        @asset(partitions={"k": partitions([1, 1.0, True, 2, *HOURS])}, batch="all")
        def a(k):
            return {each: str(each) for each in k}
    """)
    value = project.get("a").value
    assert [f"k={text}" for text in value.values()] == list(value)
    assert list(value.values())[-2:] == ["2025-10-26 02:00:00+02:00", "2025-10-26 02:00:00+01:00"]


def test_the_python_api_takes_a_time_and_a_limit(project):
    import subprocess
    import sys

    project.pipeline(DAYS)
    script = "import barca, datetime, json; print(json.dumps(barca.get('a', as_of=datetime.date(2025, 3, 9), limit=1)))"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=project.root, env=project.env)
    assert json.loads(printed) == {"day=2025-03-08": 8}


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ('partitions={"day": daily("2025-02-30")}', "'2025-02-30' is not a date"),
        ('partitions={"day": daily("2025-03-01", timezone="Europe/Pariss")}', "no time zone 'Europe/Pariss'"),
        ('partitions={"day": daily("2025-03-01", "2025-02-01")}', "end is before its start"),
        ('partitions={"day": daily()}', "no start"),
        ('partitions={"day": daily(os.environ.get("NONE", "soon"))}', "'soon' is not a date"),
        ('partitions={"day": hourly("0100-01-01")}', "more than 5,000,000"),
        ('partitions={"day": daily("2025-03-01"), "x": monthly("2025-03")}', "two time dimensions"),
        ('inputs={"x": previous()}', "previous() but no periods"),
        ('partitions={"day": daily("2025-03-01")}, inputs={"x": previous()}, batch=2', "Remove batch="),
        ('inputs={"x": window(a)}', "asset 'b' has none"),
        ('partitions={"day": daily("2025-03-01")}, inputs={"x": window(plain)}', "'plain' has none"),
        ('partitions={"day": daily("2025-03-01")}, inputs={"x": window(a, before=-1)}', "number of periods"),
        ('partitions={"day": daily("2025-03-01")}, inputs={"x": window(a, 10**9)}', "number of periods"),
        ('partitions={"day": daily("2025-03-01", timezone="Asia/Tokyo")}, inputs={"x": a}', "window(a)"),
        ('partitions={"day": weekly("2025-03-03")}, inputs={"x": a}', "differ in length or zone"),
        ('partitions={"day": daily("2025-02-27")}, inputs={"x": a}', "day=2025-02-27, which one of its inputs lacks"),
        ('inputs={"x": collect(a, over="dya")}', "Did you mean 'day'"),
        ('inputs={"x": pick(a, region="emea")}', "no dimension 'region'"),
        ('inputs={"x": pick(a, day="2024-01-01")}', "day=2024-01-01, which is no key"),
        ("lookback=2", "lookback= but no periods"),
        ('partitions={"day": daily("2025-03-01")}, lookback=2, pin_after=2', "larger than lookback"),
        ('max_age="6 hours"', '"6h"'),
    ],
)
def test_a_mistake_is_a_usage_error_with_its_line(project, keywords, words):
    project.pipeline(
        DAYS
        + f"""
    @asset
    def plain():
        return 1

    @asset({keywords})
    def b(day=None, x=None):
        return 1
    """
    )
    message = project.error("get", "b", "--as-of", "2025-03-12")
    assert words in message
    assert "p.py:13" in message


def test_a_bad_time_is_a_usage_error(project):
    project.pipeline(DAYS)
    assert "--as-of: 'noon' is not valid" in project.error("status", "--as-of", "noon")
    assert "BARCA_AS_OF" in project.error("get", env={"BARCA_AS_OF": "99999-01-01"})
