"""However an asset gets a new result, the pass of its earlier one lets nothing through."""

import shutil

import pytest

# Its read is not recorded, so both results have one cache key.
PIPELINE = """
    @asset(track_reads=False)
    @sink("raw.json")
    def raw():
        return [int(Path("amount").read_text())] * 5000

    @check(raw)
    def positive(raw):
        return raw[0] > 0

    @asset(inputs={"raw": raw})
    @sink("first.json")
    def first(raw):
        return raw[0]
"""


@pytest.fixture
def shop(project):
    project.pipeline(PIPELINE)
    project.write("amount", "1")
    project.get()
    project.write("amount", "-1")
    yield project
    assert not any("-" in path.read_text() for path in project.root.glob("*.json"))


@pytest.mark.parametrize("flags", [["--refresh", "raw"], ["--refresh", "raw", "--no-cascade"], ["--refresh-all"]])
def test_a_refreshed_result_is_checked(shop, flags):
    assert shop.get("first", *flags, code=1).envelope["kind"] == "check_failed"


def test_a_result_that_was_refreshed_without_checks_is_checked_by_the_next_command(shop):
    shop.get("raw", "--refresh", "raw", "--no-checks")
    assert shop.get("first", code=1).envelope["kind"] == "check_failed"


def test_a_lost_result_that_comes_out_otherwise_is_checked(shop):
    shutil.rmtree(shop.root / ".barca/artifacts/p.py--raw")
    (shop.root / "raw.json").unlink()
    assert shop.get("first", code=1).envelope["kind"] == "check_failed"


def test_an_earlier_pass_is_not_accepted_for_a_new_result(shop):
    shop.get("first", "--refresh", "raw", code=1)
    assert "passes only by running" in shop.error("accept", "positive")
    shop.barca("accept", "raw+")
    assert shop.get("first", code=1).envelope["kind"] == "check_failed"
