import json

import pytest

SALES = """
    @asset(partitions={"shop": partitions(["a", "b"])})
    @sink("out/sales.json")
    def sales(shop):
        return int(Path(shop).read_text())

    @asset(partitions={"shop": partitions_from(sales)})
    def doubled(shop, sales):
        return sales * 2

    @asset(inputs={"all": collect(doubled)})
    def total(all):
        return sum(all)
"""
POSITIVE = """
    from p import sales

    @check(sales)
    def positive(amount):
        assert amount > 0, "a refund"
"""


@pytest.fixture
def shop(project):
    project.pipeline(SALES)
    project.pipeline(POSITIVE, "quality/checks.py")
    project.write("a", "1")
    project.write("b", "2")
    return project


def exported(project):
    return [json.loads(path.read_text()) for path in sorted((project.root / "out").glob("*.json"))]


def test_a_failure_stops_that_keys_consumers_and_sinks_and_is_tried_again(shop, executor):
    done = shop.get("total", "p.py")
    assert (done.value, done.steps, done.by_name["positive"]["kind"]) == (6, 7, "check")
    assert [(each["key"], each["passed"]) for each in sorted(done.json["checks"], key=str)] == [
        ("shop=a", True),
        ("shop=b", True),
    ]
    assert (shop.get("total").steps, shop.get("total").json["checks"]) == (0, [])

    shop.write("a", "-1")
    shop.write("b", "3")
    done = shop.get("total", code=1)
    assert (done.envelope["kind"], done.envelope["node"]) == ("check_failed", "quality/checks.py:positive[shop=a]")
    assert done.json["checks"][0] == {
        "id": "quality/checks.py:positive",
        "node": "p.py:sales",
        "key": "shop=a",
        "passed": False,
        "blocking": True,
        "message": "AssertionError: a refund",
    }
    assert (done.by_name["doubled"]["partitions"]["will_run_keys"], done.by_name["total"]["status"]) == (
        ["shop=b"],
        "skipped",
    )
    assert exported(shop) == [1, 3]
    assert shop.get("total", code=1).steps == 1
    assert shop.barca("status", "total").by_name["positive"]["partitions"]["failed_keys"] == ["shop=a"]

    shop.replace("quality/checks.py", "> 0", "> -5")
    done = shop.get("total")
    assert (done.value, done.by_name["sales"]["status"], exported(shop)) == (4, "cached", [-1, 3])


def test_a_new_check_stops_consumers_that_are_cached_and_reruns_nothing_else(shop):
    shop.get("total")
    shop.replace("quality/checks.py", "> 0", "> 1")
    done = shop.get("total", code=1)
    assert (done.steps, done.by_name["total"]["status"], "final_output" in done.json) == (2, "skipped", False)
    shop.replace("quality/checks.py", "> 1", "> -1")
    assert shop.get("total").ran == ["positive"]


def test_a_check_that_does_not_block_is_a_warning(shop):
    shop.replace("quality/checks.py", "(sales)", "(sales, blocking=False)")
    shop.write("a", "-1")
    done = shop.get("total", "--fail-fast")
    assert (done.value, exported(shop), [each["kind"] for each in done.json["warnings"]]) == (
        2,
        [-1, 2],
        ["check_failed"],
    )


def test_no_checks_skips_them_and_the_sinks_that_they_guard(shop):
    shop.write("a", "-1")
    assert shop.barca("get", "--no-checks", "--dry-run").by_name["sales"]["sinks"][0]["action"] == "skip"
    assert (shop.get("total", "--no-checks").value, exported(shop)) == (2, [])


def test_no_checks_keeps_unchecked_data_from_the_sinks_below(shop):
    shop.pipeline(
        """
        from p import total

        @asset(inputs={"total": total})
        @sink("report.json")
        def report(total):
            return total

        @asset
        @sink("apart.json")
        def apart():
            return 1
        """,
        "reports.py",
    )
    shop.get("report")
    shop.write("a", "-1")
    assert shop.barca("get", "--no-checks", "--dry-run").by_name["report"]["sinks"][0]["action"] == "skip"
    warned = [(each["kind"], each["sink"]) for each in shop.get("report,apart", "--no-checks").json["warnings"]]
    assert (warned, shop.read("report.json").strip()) == ([("sink_skipped", "report.json")], "6")
    assert shop.read("apart.json").strip() == "1"
    shop.get("report", "--no-checks", "--sinks")
    assert (shop.read("report.json").strip(), exported(shop)) == ("2", [1, 2])


def test_checks_follow_the_keys_that_are_needed(shop):
    shop.write("a", "-1")
    assert shop.get("doubled", "--partition", "shop=b").steps == 3
    assert shop.get("positive", "--partition", "shop=a", code=1).steps == 2
    assert shop.barca("get", "--dry-run").json["summary"]["will_run"] == 3


@pytest.mark.parametrize(
    ("old", "new"), [("def positive(amount):", "def positive(amount:"), ("(sales)", "(sales, blocing=True)")]
)
def test_a_mistake_in_its_file_fails_a_check_until_it_is_mended_or_removed(shop, old, new):
    shop.get("total")
    shop.replace("quality/checks.py", old, new)
    shop.write("a", "5")
    for _ in range(2):
        done = shop.get("total", code=1)
        assert (done.envelope["kind"], done.by_name["doubled"]["status"]) == ("check_failed", "skipped")
        assert "quality/checks.py:" in done.json["checks"][0]["message"]
    assert exported(shop) == [1, 2]
    shop.pipeline("", "quality/checks.py")
    assert (shop.get("total").value, exported(shop)) == (14, [5, 2])
    shop.pipeline("def (", "quality/checks.py")
    assert shop.get("total").value == 14


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("None", None),
        ("(frame['n'] > 0).all()", None),
        ("frame[frame['n'] > 9]", None),
        ("[]", None),
        ("(frame['n'] > 1).all()", "it returned false"),
        ("0", "it returned 0"),
        ("frame[frame['n'] < 2]", '1 offending row: {"n": 1}'),
        ("__import__('polars').from_pandas(frame).lazy().head(1)", '1 offending row: {"n": 1}'),
        ("list(range(9))", "9 offending rows: 0, 1, 2, 3, 4, ..."),
    ],
)
def test_what_a_check_may_return(project, returned, message):
    project.pipeline(f"""
        import pandas as pd

        @asset
        def a():
            return pd.DataFrame({{"n": [1, 2]}})

        @check(a)
        def fine(frame):
            return {returned}
    """)
    assert project.get("fine", code=int(bool(message))).json["checks"][0]["message"] == message


def test_a_check_takes_its_key_and_other_inputs_and_two_may_read_each_others_assets(project):
    project.pipeline("""
        @asset(partitions={"day": daily("2025-03-01"), "n": partitions([1, 2])})
        def a(day, n):
            return n

        @asset
        def b():
            return [1, 2]

        @check(a, inputs={"known": b})
        def is_known(value, n, known):
            return value == n and n in known

        @check(b, inputs={"all": collect(a)})
        def is_used(b, all):
            return set(b) == set(all)
    """)
    assert [each["passed"] for each in project.get("a", "--as-of", "2025-03-02").json["checks"]] == [True] * 3


def test_keys_that_a_failed_result_lists_do_not_run(project):
    project.pipeline("""
        @asset
        def shops():
            return {"a": 1}

        @check(shops)
        def never(shops):
            return False

        @asset(partitions={"shop": partitions_from(shops)})
        def a(shop, shops):
            return shops
    """)
    assert project.get("a", code=1).by_name["a"]["status"] == "skipped"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("@check\ndef c(x): pass", "asset as its only positional argument"),
        ("@check(sales)\ndef c(): pass", "no parameter for the result of 'sales'"),
        ("@check(sales, cutoff=True)\ndef c(x): pass", "no keyword 'cutoff'"),
        ("@check(sales, inputs={'t': total})\ndef c(x, t): pass", "blocking=False"),
        ("@task\ndef t(): pass\n@check(t)\ndef c(x): pass", "reads task"),
        ("@check(total)\ndef c(x): pass\n@asset(inputs={'c': c})\ndef d(c): pass", "has no value"),
        ("@check(total)\n@sink('x.json')\ndef c(x): pass", "only an asset can have"),
    ],
)
def test_a_mistake_in_a_check_is_a_usage_error(project, source, words):
    project.pipeline(SALES)
    project.write("p.py", project.read("p.py") + source)
    assert words in project.error("get")
