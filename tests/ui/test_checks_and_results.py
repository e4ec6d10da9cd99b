"""Checks are shown on their asset; and the pages of files as a result, a SQL file and a result that ages."""

import re

import pytest
from serving import Served
from shown import MARKUP

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.usefixtures("browser")

PIPELINE = f"""
from barca import output_dir

@asset(partitions={{"shop": partitions(["a", "b"])}})
def sales(shop):
    return int(Path(shop).read_text())

@asset(inputs={{"sales": collect(sales)}})
def total(sales):
    return sum(sales)

@asset(max_age="6h")
def orders():
    return [{{"region": "north", "cents": 700}}, {{"region": "south", "cents": 250}}]

@check(orders, blocking=False)
def all_are_large(orders):
    return [{MARKUP!r}]

@check(orders)
def there_are_some(orders):
    assert len(orders)

@asset(max_age="1s")
def rate():
    return 2

@asset
def model():
    (output_dir() / "weights.txt").write_text("0.1")
    (output_dir() / "notes.txt").write_text("trained")
    return output_dir()
"""
QUALITY = """
from p import sales

@check(sales, description="No shop has only refunds.")
def positive(amount):
    assert amount > 0, "a refund"
"""


@pytest.fixture(scope="module")
def site(lasting_project):
    project = lasting_project
    project.pipeline(PIPELINE)
    project.pipeline(QUALITY, "quality.py")
    project.write("revenue.sql", "-- @asset\nselect region, sum(cents) as cents from orders group by 1 order by 1\n")
    project.write("a", "1")
    project.write("b", "2")
    project.get()
    project.write("b", "-2")
    failed = project.get(code=1)
    served = Served(project)
    served.failed_run = failed.json["run_id"]
    yield served
    served.stop()


def box(page, name):
    return page.locator(f'.box[data-id="p.py:{name}"]')


def test_the_graph_has_checks_on_their_assets_and_no_box_for_them(site, visit):
    page = visit(site, "graph?node=positive")
    expect(box(page, "sales")).to_have_attribute("data-state", "check_failed")
    expect(box(page, "orders")).to_have_attribute("data-state", "warned")
    expect(box(page, "orders").locator(".checks-mark")).to_have_text("1/2")
    expect(page.locator(".box")).to_have_count(6)
    expect(page.locator(".panel h2")).to_have_text("sales")
    expect(page.locator(".panel .verdict")).to_contain_text("positive: 1 of 2 keys failed: AssertionError: a refund")
    expect(page.locator(".panel dt:text('Consumers') + dd")).to_have_text("total")
    expect(visit(site, "nodes").locator("tbody tr")).to_have_count(6)
    expect(visit(site, "nodes?q=there_are").locator("tbody tr")).to_contain_text("Passed")


def test_a_run_tells_a_failed_check_from_a_warning(site, visit):
    page = visit(site, f"runs/{site.failed_run}")
    expect(page.locator(".failure").first).to_contain_text(re.compile(r"positive\[shop=b\].*A check of sales"))
    expect(page.locator(".failure[data-state=warned] summary")).to_contain_text(MARKUP)
    expect(page.locator(".figures")).to_contain_text("Failed1Checks0 of 2 passed")
    page.get_by_role("link", name="positive[shop=b]").click()
    expect(page.locator(".traceback")).to_contain_text("a refund")
    expect(page.locator(".key-names .chip:has([data-state=passed])")).to_have_text("shop=a")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_pages_of_checks_fit_a_phone(site, visit, theme):
    page = visit(site)
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    for address in ("nodes/orders?tab=checks", "nodes/sales?tab=checks", "nodes/sales", f"runs/{site.failed_run}"):
        visit(site, address)
        expect(page.locator(".check tbody tr, .failure").first).to_be_visible()
        assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth"), address
        expect(page.locator("main img")).to_have_count(0)


def test_a_result_with_files_lists_them(site, visit):
    page = visit(site, "nodes/model")
    expect(page.locator(".rows tbody tr")).to_have_text(["notes.txt7 B", "weights.txt3 B"])
    expect(page.locator("dt:text('Result') + dd")).to_have_text("2 files")


def test_a_sql_file_has_its_rows_its_input_and_its_query(site, visit):
    page = visit(site, "nodes/revenue")
    expect(page.locator(".rows tbody tr")).to_have_text(["north700", "south250"])
    expect(page.locator("dt:text('Inputs') + dd")).to_have_text("orders")
    page.locator(".tabs").get_by_text("Source").click()
    expect(page.locator(".code")).to_contain_text("select region, sum(cents)")


def test_a_result_that_ages_says_when(site, visit):
    page = visit(site, "nodes/orders")
    expect(page.locator("dt:text('Max age') + dd")).to_have_text("6 h")
    expect(page.get_by_role("heading", name="It runs again once its result is 6 h old")).to_be_visible()
    expect(visit(site, "nodes/rate").locator(".verdict")).to_have_text("Staleits result is older than max_age")


def test_an_asset_has_its_checks_history_through_a_repair_and_a_mistake(site, visit):
    page = visit(site, "nodes/sales")
    expect(page.locator(".traceback")).to_contain_text("a refund")
    page.locator(".tabs").get_by_text("Checks").click()
    rows = page.locator(".check tbody tr")
    expect(rows).to_have_text([re.compile("Failed.*shop=b: AssertionError: a refund"), re.compile("Passed.*2 keys")])
    site.project.write("b", "3")
    page.locator(".check").get_by_role("button", name="Run").click()
    expect(rows).to_have_count(3)
    expect(page.locator(".verdict .badge")).to_have_text(["Cached", "Passed"])
    for mistake in (QUALITY.replace("(amount)", "(amount"), "'''"):
        site.project.pipeline(mistake, "quality.py")
        expect(page.locator(".verdict .badge")).to_have_text(["Check failed", "Blocked"])
        site.project.pipeline(QUALITY, "quality.py")
        expect(page.locator(".verdict .badge")).to_have_text(["Cached", "Passed"])
