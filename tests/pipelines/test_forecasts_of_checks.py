"""What `status`, `why` and `--dry-run` say of a check that stops a node, and what a run says of its targets' checks."""

import pytest

PIPELINE = """
    @asset
    @sink("raw.json")
    def raw():
        return int(Path("amount").read_text())

    @asset(inputs={"raw": raw})
    def total(raw):
        return raw

    @asset
    def other(): ...
"""
QUALITY = """
    from p import raw

    @check(raw)
    def positive(amount):
        assert amount > 0, "a refund"
"""


@pytest.fixture
def shop(project):
    project.pipeline(PIPELINE)
    project.pipeline(QUALITY, "quality.py")
    project.write("amount", "1")
    project.get()
    return project


def warned(project, name):
    """What `why` and `--dry-run` both say of checks."""
    why, dry = (
        [each["message"] for each in project.barca(*words).json["warnings"] if each["kind"] == "check_failed"]
        for words in (("why", name), ("get", name, "--dry-run"))
    )
    assert why == dry
    return why


def test_a_failure_is_told_of_below_its_asset_until_the_data_is_good_again(shop):
    shop.write("amount", "-1")
    targets = shop.get("raw,other", code=1).json["targets"]
    assert (targets["raw"]["failed_node"], targets["other"]["status"]) == ("quality.py:positive", "success")
    [message] = warned(shop, "total")
    assert "quality.py:positive failed when it last ran: AssertionError: a refund" in message
    assert warned(shop, "other") == []
    shop.write("amount", "1")
    assert warned(shop, "total") == []


@pytest.mark.parametrize("mistake", [QUALITY + "    def (", "'''"])
def test_a_check_that_cannot_run_is_a_problem_of_what_it_stops(shop, mistake):
    shop.pipeline(mistake, "quality.py")
    assert "can't run: quality.py:" in warned(shop, "total")[0]
    assert list(shop.barca("status", "total", "--check", code=1).by_name) == ["positive"]
    shop.barca("status", "other", "--check")
    assert shop.get("raw", "--dry-run").by_name["raw"]["sinks"][0]["action"] == "skip"
    assert shop.get("raw,other", code=1).json["targets"]["raw"]["status"] != "success"


def test_a_check_that_is_asked_for_is_reported_even_if_its_pass_is_cached(shop):
    done = shop.get("positive")
    assert (done.steps, [(each["key"], each["passed"]) for each in done.json["checks"]]) == (0, [(None, True)])
