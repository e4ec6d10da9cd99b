import shutil

import pytest

LEDGER = """
    DAYS = daily("2025-01-20")

    @asset(partitions={"day": DAYS})
    def events(day):
        late = Path(f"late/{day}")
        return int(late.read_text()) if late.exists() else 1

    @asset(partitions={"day": DAYS}, inputs={"days": window(events, before=2)})
    def rolling(day, days):
        return sum(days)

    @asset(partitions={"day": DAYS}, inputs={"today": events, "before": previous()})
    def balance(day, today, before):
        return (before or 0) + today

    @asset(partitions={"month": monthly("2025-01-01")}, inputs={"days": window(events)})
    def report(month, days):
        return sum(days)
"""
SALES = """
    @asset(partitions={"day": daily("2025-03-01"), "region": partitions(["emea", "apac"])})
    def sales(day, region):
        assert not Path(f"fail/{region}{day.day}").exists()
        return [{"units": day.day * (10 if region == "emea" else 1)}]
"""


def days(month, *numbers):
    return [f"2025-{month:02}-{number:02}" for number in numbers]


def test_a_new_day_runs_one_key_of_each_node_and_a_month_runs_when_it_ends(project, at):
    project.pipeline(LEDGER)
    at("2025-01-31")
    today = {name: ["2025-01-31"] for name in ("events", "rolling", "balance")}
    assert at("2025-02-01") == ({"month=2025-01": 12}, {**today, "report": ["2025-01"]})
    assert at("2025-02-02")[1] == dict.fromkeys(today, days(2, 1))
    assert at("2025-02-02")[1] == {}


def test_a_late_day_reruns_its_windows_its_month_and_every_later_balance(project, at):
    project.pipeline(LEDGER)
    at("2025-02-03")
    project.write("late/2025-01-29", "100")
    forecast = project.barca("get", "--as-of", "2025-02-03", "--dry-run").json["summary"]
    assert at("2025-02-03")[1] == {
        "events": days(1, 29),
        "rolling": days(1, 29, 30, 31),
        "balance": days(1, 29, 30, 31) + days(2, 1, 2),
        "report": ["2025-01"],
    }
    assert (forecast["will_run"], forecast["unknown"]) == (10, 0)
    assert at("2025-02-03", "balance", "--partition", "day=latest") == ({"day=2025-02-02": 113}, {})


def test_keys_that_no_target_needs_do_not_run(project, at):
    project.pipeline(LEDGER)
    assert at("2025-02-09", "rolling", "--partition", "day=2025-02-05")[1]["events"] == days(2, 3, 4, 5)
    assert at("2025-02-09", "balance", "--partition", "day=2025-01-21")[1]["events"] == days(1, 20, 21)
    assert at("2025-02-09", "report")[1]["events"] == days(1, *range(22, 32))


def test_a_failed_day_skips_only_the_keys_that_need_it(project, at):
    project.pipeline(LEDGER)
    project.write("late/2025-01-22", "not a number")
    ran = at("2025-01-27", code=1)[1]
    assert (ran["rolling"], ran["balance"]) == (days(1, 20, 21, 25, 26), days(1, 20, 21))


def test_lost_artifacts_along_a_chain_of_previous_are_computed_again(project, at):
    project.pipeline(LEDGER)
    at("2025-01-25", "balance")
    shutil.rmtree(project.root / ".barca/artifacts")
    assert at("2025-01-28", "balance", "--partition", "day=latest")[0] == {"day=2025-01-27": 8}
    assert at("2025-01-28", "balance")[1] == {}


def test_previous_follows_each_region_by_itself_also_with_a_sink(project, at):
    project.pipeline(
        SALES
        + """
    @asset(partitions={"day": partitions_from(sales)}, inputs={"before": previous()})
    @sink("out/total.json")
    def total(day, region, sales, before):
        return (before or 0) + sales[0]["units"]
    """
    )
    assert list(at("2025-03-04", "total")[0].values()) == [1, 10, 3, 30, 6, 60]
    assert len(list((project.root / "out").iterdir())) == 6


def test_a_window_that_looks_ahead_runs_again_unless_it_waits_to_be_complete(project, at):
    project.pipeline(
        LEDGER
        + """
    @asset(partitions={"day": DAYS}, inputs={"days": window(events, after=2)})
    def eager(day, days):
        return len(days)

    @asset(partitions={"day": DAYS}, inputs={"days": window(events, 1, 2, complete=True)})
    def patient(day, days):
        return len(days)

    @asset(partitions={"day": partitions_from(patient)})
    def below(day, patient):
        return patient
    """
    )
    assert list(at("2025-01-24", "eager")[0].values()) == [3, 3, 2, 1]
    assert at("2025-01-25", "eager")[1]["eager"] == days(1, 22, 23, 24)
    assert at("2025-01-24", "below")[0] == {"day=2025-01-20": 3, "day=2025-01-21": 4}
    assert at("2025-01-25", "below")[1] == {"patient": days(1, 22), "below": days(1, 22)}


def test_a_window_crosses_zones_and_changes_of_the_clocks(project, at):
    project.pipeline("""
        @asset(partitions={"hour": hourly("2025-03-28")})
        def hours(hour):
            return hour.hour

        @asset(partitions={"day": daily("2025-03-29", timezone="Europe/Paris")}, inputs={"hours": window(hours)})
        def a(day, hours):
            return [hours[0], len(hours)]
    """)
    assert list(at("2025-04-01", "a")[0].values()) == [[23, 24], [23, 23], [22, 24]]


@pytest.mark.parametrize(
    ("dimensions", "given", "annotation", "shown", "expected"),
    [
        ("day", 'collect(sales, over="region")', "", "[r[0]['units'] for r in x]", [[1, 10], [2, 20]]),
        ("day", 'collect(sales, over=["region"], keys=True)', "", "list(x)", [["apac", "emea"]] * 2),
        ("region", 'collect(sales, over="day", keys=True)', "", "[d.day for d in x]", [[1, 2]] * 2),
        ("", "collect(sales, keys=True)", "", "[[d.day, r] for d, r in x][:2]", [[1, "apac"], [1, "emea"]]),
        ("day", 'pick(sales, region="emea")', "", "x[0]['units']", [10, 20]),
        ("", 'pick(sales, region="apac", day=date(2025, 3, 2))', "", "x", [{"units": 2}]),
        ("day region", "window(sales, before=1)", "", "[r[0]['units'] for r in x]", [[1], [10], [1, 2], [10, 20]]),
        ("day", "window(sales, before=1)", ": pd.DataFrame", "x.shape", [[2, 3], [4, 3]]),
        ("", "collect(sales)", ": pd.DataFrame | None", "list(x)", ["units", "day", "region"]),
        ("", "collect(sales)", ": pl.LazyFrame", "x.select(pl.col('day').max()).collect().item().day", 2),
        ("", "collect(sales)", ": duckdb.DuckDBPyRelation", "x.sum('units').fetchall()[0][0]", 33),
        ("", "collect(sales)", ": list[pd.DataFrame]", "len(x)", 4),
    ],
)
def test_each_form_of_input(project, at, dimensions, given, annotation, shown, expected):
    sources = {"day": 'daily("2025-03-01")', "region": 'partitions(["emea", "apac"])'}
    declared = ", ".join(f'"{name}": {sources[name]}' for name in dimensions.split())
    library = {"pd": "pandas as pd", "pl": "polars as pl", "duckdb": "duckdb"}
    imports = "".join(f"; import {full}" for short, full in library.items() if f"{short}." in annotation)
    project.pipeline(f"""
    from datetime import date{imports}
    {SALES}
    @asset(partitions={{{declared}}}, inputs={{"x": {given}}})
    def a(x{annotation}, **keys):
        return {shown}
    """)
    value, ran = at("2025-03-03", "a")
    assert (list(value.values()) if dimensions else value) == expected
    assert len(ran["sales"]) == (2 if dimensions else 1) if "pick" in given else 4
    assert at("2025-03-03", "a")[1] == {}


def test_a_gathered_table_keeps_its_own_column_and_may_have_no_rows(project, at):
    project.pipeline("""
        import pandas as pd

        @asset(partitions={"day": daily("2025-03-02")})
        def a(day):
            return pd.DataFrame({"day": ["its own"]})

        @asset(partitions={"day": daily("2025-03-01")}, inputs={"x": window(a), "y": window(a, keys=True)}, batch=2)
        def b(day, x: pd.DataFrame, y):
            return {each: [list(x[each]["day"]), len(y[each])] for each in day}
    """)
    assert list(at("2025-03-03", "b")[0].values()) == [[[], 0], [["its own"], 1]]


def test_skip_failed_leaves_keys_out_until_they_succeed(project, at):
    project.pipeline(
        SALES
        + """
    @asset(partitions={"day": partitions_from(sales)})
    def units(day, region, sales):
        return sales[0]["units"]

    @asset(inputs={"x": collect(units, skip_failed=True)})
    def a(x):
        return x
    """
    )
    project.write("fail/emea2", "")
    assert at("2025-03-03", "a", code=1)[0] == [1, 10, 2]
    assert "a" not in at("2025-03-03", "a", code=1)[1]
    (project.root / "fail/emea2").unlink()
    assert at("2025-03-03", "a")[0] == [1, 10, 2, 20]
