"""Failures, stopped runs and mistakes stay in view, and hide nothing else."""

import re
import socket

import pytest
from serving import Served

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.usefixtures("browser")

PIPELINE = """
import helpers

@asset(partitions={"n": partitions(range(6))}, track_reads=False)
def daily(n):
    assert n not in (1, 2, 3) or os.path.exists("repaired"), f"no data for {n}"

@asset(freshness=Manual, track_reads=False)
def rates():
    assert not os.path.exists("down"), "the service is down"

@asset(partitions={"n": partitions([1, 2, 3])}, freshness=Manual)
def models(n):
    return "old"

@asset
def ratio():
    return 1 / 0

@asset
def left():
    return helpers.rate()

@asset
def right():
    return -helpers.rate()

@asset(inputs={"left": left, "right": right})
def both(left, right):
    return left + right + helpers.rate() + len(open("data.txt").read())

@asset(partitions={"n": partitions(range(20))})
def stubborn(n):
    if n >= 8:
        try:
            print("started", flush=True)
            time.sleep(600)
        finally:
            print("cleaning up", flush=True)
            time.sleep(600)
"""


@pytest.fixture(scope="module")
def site(lasting_project):
    project = lasting_project
    project.pipeline(PIPELINE)
    project.write("helpers.py", "def rate():\n    return 2\n")
    project.write("data.txt", "1")
    project.barca("get", "daily,rates,models,ratio,both", code=1)
    project.env["BARCA_POOL_SIZE"] = "1"
    served = Served(project)
    yield served
    served.stop()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def states(page):
    return page.locator("tbody tr").locator("td:nth-child(-n+2)")


def test_keys_keep_their_mark_and_traceback_when_another_succeeds(site, visit):
    site.project.write("repaired", "")
    site.project.get("daily", "--partition", "n=1")
    page = visit(site, "nodes/daily?tab=partitions")
    expect(page.locator(".chips .chip")).to_have_text(["2 failed", "4 cached"])
    expect(page.locator(".verdict")).to_contain_text("2 of 6 keys failed")
    page.get_by_title("n=2").click()
    expect(page.locator(".traceback")).to_contain_text(re.compile("in daily.*no data for 2", re.S))


def test_a_failed_refresh_shows_its_traceback_beside_the_pinned_result(site, visit):
    site.project.write("down", "")
    site.finish("get", "rates", refresh=["rates"])
    page = visit(site, "nodes/rates")
    expect(page.locator(".verdict")).to_contain_text(re.compile("Failed.*service is down.*still served"))
    expect(page.locator(".traceback")).to_contain_text("in rates")


def test_the_keys_of_a_pin_that_were_not_refreshed_are_behind(site, visit):
    site.project.replace("p.py", '"old"', '"new"')
    site.finish("get", "models", refresh=["models"], partition="n=1")
    page = visit(site, "nodes/models?tab=partitions")
    expect(page.locator(".chips .chip")).to_have_text(["2 behind", "1 cached"])
    expect(page.locator(".verdict .badge")).to_have_text("Behind")


def test_a_mended_node_says_that_its_error_is_from_before(site, visit):
    site.project.replace("p.py", "1 / 0", "1 / 2")
    page = visit(site, "nodes/ratio")
    expect(page.locator(".verdict")).to_contain_text("Its code has changed since it failed")
    expect(page.locator(".failure")).to_contain_text("Before its code changed: ZeroDivisionError")


def test_the_panel_gives_every_reason_and_each_diff_once(site, visit):
    site.project.replace("helpers.py", "2", "3")
    site.project.write("data.txt", "22")
    panel = visit(site, "graph?node=both").locator(".panel")
    expect(panel.locator(".reasons li")).to_contain_text(["left is stale", "right is stale", "data.txt"])
    expect(panel.locator(".change")).to_have_count(1)
    expect(panel.get_by_text("runs the same changed code")).to_have_count(2)


def test_a_cancelled_run_shows_its_clean_up_and_then_what_it_stopped(site, visit):
    page = visit(site, f"runs/{site.start('get', 'stubborn')}")
    expect(page.locator(".line")).to_contain_text(["started"])
    button(page, "Cancel").click()
    expect(page.locator(".line")).to_contain_text(["started", "cleaning up"])
    expect(page.locator("h1 .badge")).to_have_text("Cancelling")
    button(page, "Kill steps").click()
    expect(page.locator("h1 .badge")).to_have_text("Cancelled")
    expect(page.locator("button.lane")).to_contain_text("stopped, 8 of 20 keys")
    expect(page.locator(".lane .mark")).to_have_attribute("title", "Stopped")
    visit(site, "nodes/stubborn?tab=runs")
    expect(page.locator("tbody tr")).to_contain_text([re.compile("Stopped.*8 of 20")])
    expect(page.locator(".figures dd")).to_have_text(["\N{EN DASH}"] * 3 + ["0"])


def test_a_run_that_times_out_names_its_step(project, visit):
    project.pipeline("@task(freshness=Schedule('* * * * * *', timeout_seconds=2))\ndef slow(): time.sleep(600)")
    served = Served(project, "--drain-timeout", "0")
    run = project.wait_until(lambda: served.get("/runs", status="failed")["runs"])[0]
    assert run["failed_node"] == "p.py:slow"
    page = visit(served, f"runs/{run['run_id']}")
    expect(page.locator(".note")).to_have_text("The run timed out after 2 s. It was running p.py:slow.")
    expect(page.locator("button.lane")).to_contain_text("stopped")


def test_key_sources_that_fail_or_hang_affect_only_their_nodes(project, visit):
    project.pipeline("@asset\ndef fine(): return 1")
    project.pipeline("@asset(partitions={'k': partitions(os.lisdir('.'))})\ndef typo(k): ...", "typo.py")
    project.pipeline(
        """
        def keys():
            while not os.path.exists("go"):
                time.sleep(0.02)
            return [1, 2, 3]
        @asset(partitions={"k": partitions(keys())})
        def waiting(k): ...
        """,
        "waiting.py",
    )
    project.pipeline("@asset(partitions={'k': partitions(time.sleep(600))})\ndef wedged(k): ...", "wedged.py")
    project.get("fine")
    served = Served(project)
    page = visit(served, "nodes")
    expect(states(page)).to_have_text(["fine", "Cached", "typo", "Blocked", "waiting", "Unknown", "wedged", "Unknown"])
    expect(page.locator("tbody")).to_contain_text("the keys of waiting are still being found")
    expect(page.locator(".banner li").first).to_contain_text(re.compile("typo.py:5.*lisdir"))
    project.write("go", "")
    expect(page.locator("tbody tr", has_text="waiting")).to_contain_text(re.compile("Never run.*3 keys"))
    served.stop()


def test_nodes_below_a_syntax_error_stay_and_get_all_gets_the_others(project, visit):
    project.pipeline("@asset\ndef base(): return 1\n@asset(inputs={'base': base})\ndef fine(base): return base")
    for name in ("raw", "second", "third"):
        project.pipeline(f"@asset\ndef {name}(: ...", f"{name}.py")
    project.pipeline(
        """
        from raw import raw
        @asset(inputs={"raw": raw})
        def below(raw): ...
        @task(inputs={"below": below}, freshness=Schedule("0 5 * * *"))
        def nightly(below): ...
        """,
        "below.py",
    )
    served = Served(project)
    page = visit(served, "nodes")
    expect(page.locator(".banner summary")).to_contain_text(re.compile("3 mistakes.*raw.py:6"))
    page.locator(".banner summary").click()
    expect(page.locator(".banner").get_by_text("third.py:6")).to_be_visible()
    button(page, "Get all").click()
    expect(page.locator(".chips .chip")).to_have_text(["5 blocked", "2 cached"])
    visit(served, "nodes/below")
    expect(page.locator(".verdict")).to_contain_text("raw.py:6")
    expect(button(page, "Get")).to_have_count(0)
    visit(served, "graph?node=nightly")
    expect(page.locator(".box[data-state=blocked]")).to_have_count(5)
    expect(page.locator(".panel")).to_contain_text("0 5 * * *")
    visit(served, "schedules")
    expect(page.locator("tbody tr")).to_contain_text(re.compile("nightly.*raw.py:6"))
    visit(served, "nodes/below")
    project.replace("raw.py", "(:", "():")
    expect(button(page, "Get")).to_be_visible()
    expect(page.locator(".tabs a")).to_have_count(4)
    served.stop()


def test_a_service_is_named_and_not_among_what_makes_a_node_run_again(site, visit):
    with socket.create_server(("127.0.0.1", 0)) as service:
        address = service.getsockname()
        site.project.pipeline(f"import socket\n@asset\ndef asks(): socket.create_connection({address}).close()", "q.py")
        site.project.get("asks")
    page = visit(site, "nodes/asks")
    expect(page.get_by_text("It runs again when")).to_be_visible()
    expect(page.locator(".card", has_text=f"127.0.0.1:{address[1]}").locator("h2")).to_have_text(["About"])


def test_a_result_that_is_only_on_the_remote_has_a_preview(new_project, tmp_path, visit):
    team, mine = map(new_project, "ab")
    for each in (team, mine):
        each.write("barca.toml", f'[remote]\nuri = "{tmp_path / "remote"}"')
        each.pipeline("""
            @asset
            def small(): return "from the team"
            @asset(partitions={"k": partitions([1, 2])})
            def large(k): return [{"key": f"key {k}", "noise": os.urandom(50).hex()} for _ in range(2000)]
            @asset(freshness=Manual)
            def pinned(): return "approved", os.urandom(50_000)
        """)
    team.barca("get")
    served = Served(mine, "--read-only")
    page = visit(served, "nodes/small")
    expect(page.get_by_text("from the team")).to_be_visible()
    visit(served, "nodes/large?tab=partitions&key=k%3D2")
    expect(page.get_by_role("cell", name="key 2").first).to_be_visible()
    assert served.get("/ui/api/preview", node="pinned")["value"]
    served.stop()
