"""Clicks, focus, scrolling, filters and labels of the web UI, while the project changes under it."""

import re

import pytest
from serving import Served

from barca_core.service.serving import RunSummary, record_unstarted
from barca_core.service.session import Session

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.usefixtures("browser")

LONG = "s3://the-bucket/warehouse/landing/exports/{}/daily/part-{:03}/all-of-the-rows.parquet"
HELPERS = "".join(f"def helper_{n}(): return {n}\n" for n in range(60))
PIPELINE = f"""
{HELPERS}
@asset(tags={{"team": "hr"}})
def salaries():
    return [{", ".join(f"helper_{n}()" for n in range(60))}]

@asset(tags={{"team": "chrome"}}, freshness=Manual)
def pinned():
    return [{{"text": "a   b\\nc"}}]

@asset
def no_rows():
    import pyarrow
    return pyarrow.table({{"id": [1], "price": [1.5]}}).slice(0, 0)

@asset(partitions={{"path": partitions([{LONG!r}.format(side, n) for side in ("eu", "us") for n in range(150)])}})
def files(path):
    print("read")
    return path

@asset
def culprit():
    raise ValueError("no good")

@asset(inputs={{"culprit": culprit}})
def quarterly_report(culprit):
    return 1

@task
def flaky():
    if os.path.exists("fail"):
        time.sleep(0.5)
        raise ValueError("slowly")

@task(freshness=Schedule("30 5 1 1 *"))
def yearly():
    pass
"""


@pytest.fixture(scope="module")
def site(lasting_project):
    project = lasting_project
    project.pipeline(PIPELINE)
    for side in ("sales", "staff"):
        project.pipeline("".join(f"@asset\ndef {side}_{n}(): pass\n" for n in range(45)), f"teams/{side}/etl/raw.py")
    with Session.open(str(project.root)) as session:
        for number, status in enumerate(["cancelled"] * 60 + ["error", "interrupted"]):
            record_unstarted(session, f"{number:012x}", RunSummary("get", "old", "schedule"), status, "Long ago.")
    first = project.barca("get", "salaries,pinned,no_rows,files,quarterly_report", code=1)
    served = Served(project, "--timezone", "utc")
    served.first_run = first.json["run_id"]
    yield served
    served.stop()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def in_view(page, locator):
    box = locator.bounding_box()
    return box["y"] >= 52 and box["y"] + box["height"] <= page.viewport_size["height"]


def test_a_click_and_the_focus_survive_a_refresh_of_the_table(site, visit):
    page = visit(site, "runs")
    link = page.get_by_role("link", name=site.first_run)
    link.focus()
    expect(page.get_by_role("link", name=site.finish("get", "salaries")["run_id"])).to_be_visible()
    expect(link).to_be_focused()
    button(page, "Older").hover()
    page.mouse.down()
    expect(page.get_by_role("link", name=site.finish("get", "salaries")["run_id"])).to_be_attached()
    page.mouse.up()
    expect(page.locator("footer")).to_contain_text("51 to")


def test_no_page_is_wider_than_a_phone_during_a_run(project, visit):
    project.pipeline("@task\ndef slow():\n    while not os.path.exists('go'): time.sleep(0.02)")
    project.pipeline("@asset\ndef wrong(: ...", "a_file_with_a_long_name_and_a_mistake.py")
    served = Served(project)
    run_id = served.start("run", "slow")
    for address in ("graph?node=slow", "nodes", "nodes/slow", "runs", f"runs/{run_id}", "schedules"):
        page = visit(served, address)
        page.set_viewport_size({"width": 360, "height": 700})
        expect(page.locator(".top .badge")).to_contain_text("running")
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
    project.write("go", "")
    served.stop()


def test_a_filter_box_follows_the_address(site, visit):
    page = visit(site, "runs")
    button(page, "Older").click()
    page.get_by_label("Filter by target").fill("nothing")
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Filter by target")).to_have_value("")
    expect(page.locator("tbody tr")).to_have_count(50)


def test_failed_runs_include_errors_name_their_node_and_can_be_narrowed(site, visit):
    page = visit(site, "runs")
    rows = page.locator("tbody tr")
    button(page, "Failed").click()
    button(page, "Schedule").click()
    expect(rows.locator(".badge")).to_have_text(["Interrupted", "Error"])
    button(page, "Command line").click()
    for text in ("QUARTER", "culp", "p.py:quarterly_report"):
        with page.expect_response(re.compile(f"search={text[:4]}")):
            page.get_by_label("Filter by target").fill(text)
        expect(rows).to_have_text([re.compile("culprit: ValueError: no good")])


def test_a_double_click_opens_a_box_that_the_panel_covers(project, visit):
    chain = [f"@asset(inputs={{'x': n{n}}})\ndef n{n + 1}(x): pass\n" for n in range(5)]
    project.pipeline("@asset\ndef n0(): pass\n" + "".join(chain))
    served = Served(project)
    page = visit(served, "graph")
    last = page.locator('.box[data-id="p.py:n5"]')
    last.hover()
    assert last.bounding_box()["x"] > page.viewport_size["width"] - 360
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".panel")).to_be_visible()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("h1")).to_contain_text("n5")
    served.stop()


def test_long_keys_read_differently_and_the_chosen_ones_card_comes_into_view(site, visit):
    page = visit(site, "nodes/files?tab=partitions")
    page.set_viewport_size({"width": 900, "height": 560})
    button(page, "and 276 more").click()
    chips = page.locator(".key-names .chip > span:last-child")
    expect(chips).to_have_count(264)
    assert len(set(chips.all_inner_texts())) == 264
    assert chips.evaluate_all("spans => spans.every((span) => span.scrollWidth <= span.clientWidth)")
    chips.nth(3).click()
    expect(page.locator(".value")).to_have_text(LONG.format("eu", 3))
    assert in_view(page, page.locator(".value"))
    visit(site, f"runs/{site.first_run}?stream=stdout")
    expect(page.locator(".line .step")).to_have_count(300)
    assert len(set(page.locator(".line .step").all_inner_texts())) == 300


def test_a_live_log_is_in_view_and_holds_still_while_the_user_reads_back(project, visit):
    project.pipeline("".join(f"@asset\ndef n{n}(): pass\n" for n in range(15)), "a_tall_timeline.py")
    project.pipeline("""
        @asset
        def talk():
            for part in range(3):
                print(*range(part * 1200, part * 1200 + 1200), sep="\\n")
                while not os.path.exists(f"go-{part}"):
                    time.sleep(0.02)
    """)
    served = Served(project)
    page = visit(served, f"runs/{served.start('get')}")

    def line(number):
        return page.locator(".line").get_by_text(str(number), exact=True)

    expect(page.locator("button.lane")).to_have_count(16)
    expect(line(1199)).to_be_in_viewport()
    line(300).scroll_into_view_if_needed()
    page.evaluate("new Promise(requestAnimationFrame)")
    place = line(300).bounding_box()["y"] - page.locator(".logs").bounding_box()["y"]
    project.write("go-0", "")
    expect(button(page, "1,200 new lines")).to_be_visible()
    assert line(300).bounding_box()["y"] - page.locator(".logs").bounding_box()["y"] == pytest.approx(place, abs=1)
    button(page, "Show earlier lines").click()
    expect(line(200)).to_be_in_viewport()
    expect(line(0)).to_be_attached()
    button(page, "1,200 new lines").click()
    project.write("go-1", "")
    expect(line(3599)).to_be_in_viewport()
    expect(page.locator(".line")).to_have_count(1000)
    project.write("go-2", "")
    served.stop()


def test_folded_files_of_one_name_show_the_folders_that_differ(site, visit):
    page = visit(site, "graph?fold=file")
    expect(page.locator(".box b")).to_have_count(3)
    assert sorted(page.locator(".box b").all_inner_texts()) == ["p.py", "sales/etl/raw.py", "staff/etl/raw.py"]


def test_the_nodes_filter_takes_parts_of_names_and_tags_as_they_are_shown(site, visit):
    page = visit(site, "nodes")
    for text, names in {"team: hr": ["salaries"], "slrs": [], "team=chrome": ["pinned"], "lari": ["salaries"]}.items():
        page.get_by_label("Filter by name").fill(text)
        expect(page.locator("tbody .node-link")).to_have_text(names)


def test_search_and_source_lead_to_the_rest_of_their_lists(site, visit):
    page = visit(site, "nodes/salaries?tab=source")
    button(page, "Show 10 more").click()
    expect(page.locator(".change")).to_have_count(60)
    page.keyboard.press("/")
    page.keyboard.type("etl/raw")
    expect(page.locator(".result").last).to_contain_text("50 more nodes")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.locator(".result")).to_have_count(90)


def test_an_open_page_follows_a_restart_as_read_only_and_retries_its_preview(project, visit):
    project.pipeline("@asset(freshness=Schedule('0 0 1 1 *'))\ndef a(): return 42")
    project.get()
    served = Served(project)
    port = served.url.rpartition(":")[2]
    page = visit(served, "nodes")
    expect(button(page, "Get all")).to_be_visible()
    served.stop()
    served = Served(project, "--port", port, "--read-only")
    expect(button(page, "Get all")).to_have_count(0)
    expect(page.locator("tbody tr")).to_have_count(1)
    served.stop()
    page.locator("tbody a").click()
    expect(page.locator("main .note")).to_have_count(1)
    served = Served(project, "--port", port)
    expect(page.locator(".value")).to_have_text("42")
    expect(page.locator("main .note")).to_have_count(0)
    visit(served, "schedules")
    expect(button(page, "Run now")).to_be_visible()
    served.stop()
    served = Served(project, "--port", port, "--read-only")
    expect(button(page, "Run now")).to_have_count(0)
    served.stop()


def test_a_preview_that_could_not_be_fetched_is_tried_again(site, visit):
    page = visit(site, "schedules")
    page.route("**/ui/api/preview?*", lambda route: route.abort(), times=1)
    visit(site, "nodes/pinned")
    expect(page.locator(".rows td")).to_be_visible()


def test_a_schedule_names_its_zone_and_says_why_it_cannot_fire(site, project, visit):
    expect(visit(site, "schedules").locator("tbody td").nth(3)).to_contain_text(re.compile(r":00\W[AP]M \S+"))
    project.pipeline("@task(freshness=Schedule('* * * * * *'))\ndef beat(): pass\n@asset\ndef other(): pass")
    served = Served(project)
    project.wait_until(lambda: served.get("/schedule")[0]["last_run_id"])
    project.write("p.py", project.read("p.py") + "\ndef (")
    expect(visit(served, "schedules").locator("tbody tr")).to_contain_text(re.compile(r"beat.*Can't fire.*p\.py:\d"))
    served.stop()


def test_a_pinned_asset_does_not_claim_to_rerun_and_cells_keep_their_spaces(site, visit):
    page = visit(site, "nodes/pinned")
    expect(page.get_by_text("Only Refresh replaces its pinned result")).to_be_visible()
    expect(page.get_by_text("It runs again when")).to_have_count(0)
    assert page.locator(".rows td").inner_text() == "a   b↵c"


def test_an_empty_table_shows_its_columns(site, visit):
    expect(visit(site, "nodes/no_rows").locator(".rows th")).to_contain_text(["id", "price"])


def test_latest_median_and_slowest_count_the_same_runs(site, visit):
    site.finish("run", "flaky")
    site.project.write("fail", "")
    site.finish("run", "flaky")
    figures = visit(site, "nodes/flaky?tab=runs").locator(".figures dd")
    expect(figures.last).to_have_text("1")
    assert len(set(figures.all_inner_texts()[:3])) == 1


def test_a_sql_file_is_coloured_as_sql_and_named_like_any_node(project, visit):
    project.write("models/totals.sql", "-- @asset\nSELECT '#' AS mark, 2 AS n -- it's two\n")
    served = Served(project)
    run_id = served.finish("get", "models/totals.sql:totals")["run_id"]
    page = visit(served, "nodes/totals?tab=source")
    expect(page.locator(".code").first.locator(".keyword")).to_have_text(["SELECT", "AS", "AS"])
    expect(page.locator(".code").first.locator(".comment")).to_have_text(["-- @asset", "-- it's two"])
    visit(served, f"runs/{run_id}")
    expect(page.locator("h1")).to_contain_text("get totals")
    assert "\ntotals " in project.barca("status", "--pretty").stdout
    served.stop()
