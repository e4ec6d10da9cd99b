"""A time dimension is drawn as a calendar, where a range can be chosen and run."""

import re

import pytest
from serving import Served

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.usefixtures("browser")

PIPELINE = """
@asset(partitions={"day": daily("2023-11-15", "2025-03-31")})
def visits(day):
    assert day.day != 13, "unlucky"
    return day.day

@asset(partitions={"region": partitions(["eu", "us"]), "month": monthly("2024-11", "2025-02")})
def sales(region, month):
    assert (region, month.month) != ("us", 12)

@asset(partitions={"hour": hourly("2025-10-26T00:00", "2025-10-26T23:00", timezone="Europe/Berlin")})
def clicks(hour): ...

@asset(partitions={"week": weekly("2024-12-23", "2025-01-12")})
def digest(week): ...

@task(partitions={"day": daily("2025-01-01", "2025-01-03")})
def report(day):
    assert not os.path.exists("down")
"""


@pytest.fixture(scope="module")
def site(lasting_project):
    lasting_project.pipeline(PIPELINE)
    lasting_project.barca("get", "sales", code=1)
    served = Served(lasting_project)
    yield served
    served.stop()


def period(page, text):
    return page.get_by_role("button", name=re.compile(f"^{re.escape(text)}"))


def test_a_range_of_days_is_chosen_and_run(site, visit):
    page = visit(site, "nodes/visits?tab=partitions")
    expect(page.locator(".calendar h3")).to_have_count(12)
    # 1 March 2025 was a Saturday.
    assert period(page, "2025-03-01").bounding_box()["x"] == period(page, "2025-03-08").bounding_box()["x"]
    assert period(page, "2025-03-01").bounding_box()["y"] < period(page, "2025-03-03").bounding_box()["y"]
    period(page, "2025-03-14").click()
    period(page, "2025-02-27").click(modifiers=["Shift"])
    expect(page.locator(".calendar-bar")).to_contain_text("day=2025-02-27..2025-03-1416 keys")
    page.get_by_role("button", name="Get range").click()
    expect(page.locator(".period[data-state=cached]")).to_have_count(15)
    page.reload()
    expect(page.locator(".period[aria-pressed=true]")).to_have_count(16)
    period(page, "2025-03-13: Failed").click()
    expect(page.locator(".traceback")).to_contain_text("unlucky")
    page.get_by_role("button", name="Show earlier").click()
    expect(page.locator(".calendar h3").last).to_have_text("November 2023")
    page.get_by_role("button", name="1 failed").click()
    expect(page.locator(".calendar h3")).to_have_text(["March 2025"])


def test_a_period_of_several_keys_takes_the_most_urgent_state(site, visit):
    page = visit(site, "nodes/sales?tab=partitions")
    period(page, "2024-12: 1 Failed, 1 Cached").click()
    expect(page.locator(".key-names .chip")).to_have_text(["month=2024-12,region=eu", "month=2024-12,region=us"])
    page.get_by_role("button", name="Extend").click()
    period(page, "2025-01").click()
    expect(page.locator(".calendar-bar")).to_contain_text("month=2024-12..2025-014 keys")
    page.get_by_label("Filter keys").fill("eu")
    expect(period(page, "2024-12")).to_have_attribute("data-state", "cached")


def test_hours_and_weeks_keep_their_own_zone(site, visit):
    page = visit(site, "nodes/clicks?tab=partitions")
    expect(page.locator(".period")).to_have_text([f"{hour:02}" for hour in sorted([*range(24), 2])])
    period(page, "2025-10-26T02:00+02:00").click()
    period(page, "2025-10-26T02:00+01:00").click(modifiers=["Shift"])
    page.get_by_role("button", name="Get range").click()
    expect(page.locator(".period[data-state=cached]")).to_have_text(["02", "02"])
    visit(site, "nodes/digest?tab=partitions")
    expect(page.locator(".period")).to_have_text(["Jan 6", "Dec 23", "Dec 30"])


def test_a_tasks_periods_are_done_failed_or_not_yet_run(site):
    site.finish("run", "report", partition="day=..2025-01-02")
    site.project.write("down", "")
    site.finish("run", "report", partition="day=2025-01-02")
    assert site.get("/ui/api/keys", node="report")["states"] == "cfn"
