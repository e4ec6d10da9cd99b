"""The web UI, as its users drive it."""

import random
import re

import pytest
from serving import Served
from shown import MARKUP

expect = pytest.importorskip("playwright.sync_api").expect
# Asked for first, so that no server is started for tests that will be skipped.
pytestmark = pytest.mark.usefixtures("browser")


def box(page, node):
    return page.locator(f'.box[data-id="{node}"]')


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_an_edit_shows_as_stale_with_its_diff_until_get_is_pressed(site, visit):
    page = visit(site, "graph")
    expect(box(page, "p.py:total")).to_have_attribute("data-state", "cached")
    site.project.replace("helpers.py", "return 2", "return 3")
    expect(box(page, "p.py:total")).to_have_attribute("data-state", "stale")
    box(page, "p.py:total").click()
    expect(page.locator(".panel del")).to_contain_text("return 2")
    expect(page.locator(".panel ins")).to_contain_text("return 3")
    page.get_by_text("Open page").click()
    expect(page.locator(".value")).to_have_text("21")
    expect(page.get_by_text("Out of date")).to_be_visible()
    button(page, "Get").click()
    expect(page.locator(".value")).to_have_text("31")
    expect(page.locator(".verdict .badge")).to_have_text("Cached")

    button(page, "Refresh").click()
    button(page.locator("dialog"), "Refresh").click()
    page.locator(".tabs").get_by_text("Runs").click()
    expect(page.locator(".bars a")).to_have_count(3)


def test_a_run_shows_its_logs_as_they_come_and_can_be_cancelled(site, visit):
    page = visit(site, "nodes/wait")
    button(page, "Run").click()
    page.get_by_text("View run").click()
    expect(page.locator(".line")).to_contain_text(["first line"])
    expect(page.locator(".lane .track [data-state=running]")).to_be_visible()
    site.project.write("go", "")
    expect(page.locator(".line")).to_contain_text(["first line", "second line"])
    button(page, "stderr").click()
    expect(page.locator(".line")).to_have_text([re.compile("second line")])
    button(page, "Cancel").click()
    expect(page.locator("h1 .badge")).to_have_text("Cancelled")
    expect(button(page, "Cancel")).to_have_count(0)


def test_a_run_from_the_command_line_shows_while_it_lasts(site, visit):
    page = visit(site, "graph")
    command = site.project.start("run", "wait")
    expect(box(page, "p.py:wait")).to_have_attribute("data-state", "running")
    page.locator(".activity a").click()
    expect(page.locator(".line").first).to_contain_text("first line")
    expect(button(page, "Cancel")).to_have_count(0)
    command.kill()
    expect(page.locator("h1 .badge")).to_have_text("Interrupted")
    page.locator(".crumbs a").click()
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("Interrupted.*run wait.*Command line"))


def test_names_keys_values_logs_and_errors_stay_text(site, visit):
    for address, places in {
        "graph?node=<u>marked": [".panel p.muted", '.box[data-id="p.py:broken"]'],
        "nodes": ["tbody tr:has-text('broken')"],
        "nodes/<u>marked": [".heading p.muted", ".rows th", ".rows td", "header .pill"],
        "nodes/<u>marked?tab=partitions": [".key-names"],
        "nodes/<u>marked?tab=source": [".code >> nth=0"],
        "nodes/broken": [".verdict", ".traceback"],
        f"runs/{site.first_run}": [".line.stdout", ".failure:has-text('broken') summary"],
        f"nodes/{MARKUP}": [".empty h2"],
    }.items():
        page = visit(site, address)
        for place in places:
            expect(page.locator(place)).to_contain_text(MARKUP)
        expect(page.locator("main img, main u")).to_have_count(0)


def test_a_failed_key_shows_its_traceback_and_runs_alone(site, visit):
    page = visit(site, "nodes/daily?tab=partitions")
    page.locator(".key-grid canvas").click(position={"x": 30, "y": 10})
    expect(page.locator(".value")).to_have_text("day 1")
    button(page, "2 failed").click()
    expect(page.locator(".key-names .chip")).to_have_text(["day=7", "day=a,b"])
    page.locator(".key-names .chip").last.click()
    expect(page.locator(".traceback")).to_contain_text("RuntimeError: no data for a,b")
    site.project.write("repaired", "")
    button(page, "Get key").click()
    expect(page.locator(".value")).to_have_text("day a,b")
    assert site.get("/runs", limit=1)["runs"][0]["steps_executed"] == 1


def test_search_links_and_the_theme_work_from_the_keyboard_and_survive_a_reload(site, visit):
    page = visit(site, "schedules")
    expect(page.locator("tbody tr")).to_contain_text(re.compile(r"monthly.*Monthly, day 1 at 05:30.*utc.*in \d"))
    page.keyboard.press("/")
    page.keyboard.type("tax")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("total")
    page.keyboard.press("Control+k")
    page.keyboard.type("prc")
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".box b")).to_have_text(["price", "total"])
    button(page, "Switch between light and dark").click()
    page.reload()
    expect(page.locator(".box b")).to_have_text(["price", "total"])
    expect(page.locator(".panel h2")).to_have_text("price")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")

    button(page, "Show the whole graph").click()
    button(page, "Group").click()
    expect(box(page, "p.py:price")).to_have_count(0)
    box(page, "group:p.py:money").dblclick()
    expect(box(page, "p.py:price")).to_be_visible()
    page.go_back()
    expect(box(page, "group:p.py:money")).to_contain_text("2 nodes")


def test_a_guarded_server_from_an_empty_project_to_a_large_one_to_its_end(project, visit):
    project.env["BARCA_SERVER_TOKEN"] = "open sesame"
    served = Served(project, "--read-only")
    page = visit(served, "graph")
    for token, question in (("wrong", "until you close it"), ("open sesame", "was refused")):
        expect(page.locator("dialog")).to_contain_text(question)
        page.locator("dialog input").fill(token)
        page.keyboard.press("Enter")
    expect(page.get_by_text("No assets yet")).to_be_visible()
    expect(page.locator(".place")).to_contain_text("Read-only")

    project.write("bad.py", "from barca import asset\n@asset\ndef oops(:\n")
    expect(page.locator(".banner")).to_contain_text("bad.py:3")
    expect(button(page, "oops: Blocked")).to_be_visible()

    # 2,000 nodes in 40 files, each reading a node of the file before.
    for file in range(40):
        wiring = f'inputs={{{{"x": asset_ref("f{file - 1}.py:n{file - 1}_{{}}")}}}}' if file else ""
        nodes = [f"@asset({wiring.format(n)})\ndef n{file}_{n}(x=0):\n    return x\n" for n in range(50)]
        project.pipeline("".join(nodes), f"f{file}.py")
    expect(page.locator(".toolbar .chip")).to_have_text(["1 blocked", "2,000 never run"])
    page.reload()
    expect(box(page, "f0.py")).to_contain_text("50 nodes")
    button(page, "None").click()
    expect(page.locator(".box")).to_have_count(0)
    visit(served, "graph?focus=n20_7&node=n20_7&depth=1")
    expect(page.locator(".box b")).to_have_text(["n19_7", "n20_7", "n21_7"])
    expect(page.locator(".panel h2")).to_have_text("n20_7")
    expect(page.get_by_role("button", name=re.compile("^(Get|Refresh|Run)"))).to_have_count(0)

    served.stop()
    expect(page.locator(".banners")).to_contain_text("The server can't be reached.")
    expect(page.locator(".box")).to_have_count(3)


def test_the_grid_holds_200000_keys(site, visit):
    page = visit(site, "schedules")
    keys = {"labels": [f"day={n}" for n in range(200_000)], "states": "c" * 123_456 + "f" + "n" * 76_543}
    # Running that many steps would take longer than all the other tests here together.
    page.route("**/ui/api/keys?*", lambda route: route.fulfill(json=keys))
    visit(site, "nodes/daily?tab=partitions")
    expect(page.locator(".chips .chip")).to_have_text(["1 failed", "76,543 never run", "123,456 cached"])
    expect(page.locator(".key-names .chip").first).to_have_text("day=123456")
    assert page.locator("*").count() < 500 and page.locator(".key-grid canvas").bounding_box()["height"] < 400
    page.get_by_label("Filter keys").fill("=19999")
    expect(page.locator(".key-names .chip")).to_have_count(11)


def test_a_layout_overlaps_no_boxes_and_points_right_unless_there_is_a_cycle(site, visit):
    rng = random.Random(8)
    graphs = [(1, []), (300, []), (3000, [(n, n + 1) for n in range(2999)]), (500, [(0, n) for n in range(1, 500)])]
    for count in (2, 5, 10, 30, 100, 400) * 3:
        graphs.append((count, list({tuple(sorted(rng.sample(range(count), 2))) for _ in range(count * 3 // 2)})))
    cycles = [
        (count, list({(b, a) if rng.random() < 0.3 else (a, b) for a, b in edges})) for count, edges in graphs[4:]
    ]
    check = """async (graphs) => {
        const { layout, HEIGHT } = await import("./graph/layout.js");
        return graphs.map(([count, edges]) => {
            const widths = Array.from({ length: count }, (_, place) => 172 + ((place * 37) % 160));
            const { corners, width, height } = layout(widths, edges);
            const clash = (a, b) => a !== b && a.x <= b.x && b.x < a.x + a.width && Math.abs(a.y - b.y) < HEIGHT;
            const inside = (a) => a.x >= 0 && a.y >= 0 && a.x + a.width <= width && a.y + HEIGHT <= height;
            const clear = (a) => !corners.some((b) => clash(a, b));
            const tidy = corners.every((a, n) => a.width >= widths[n] && inside(a) && clear(a));
            return [tidy, edges.every(([from, to]) => corners[from].x + corners[from].width < corners[to].x)];
        });
    }"""
    found = visit(site, "schedules").evaluate(
        check, [[count, list(map(list, edges))] for count, edges in graphs + cycles]
    )
    assert found[: len(graphs)] == [[True, True]] * len(graphs)
    assert [tidy for tidy, _ in found[len(graphs) :]] == [True] * len(cycles)


def test_a_schedule_is_put_in_words_only_where_they_are_true(site, visit):
    words = {
        "* * * * *": "Every minute",
        "*/15 * * * *": "Every 15 minutes",
        "*/7 * * * *": "*/7 * * * *",
        "*/10 * * * * *": "Every 10 seconds",
        "0 */6 * * *": "Every 6 hours",
        "5 * * * *": "Hourly at :05",
        "0 5 * * *": "Daily at 05:00",
        "30 9 * * 1-5": "Weekdays at 09:30",
        "0 0 * * 7": "Sundays at 00:00",
        "0 5 * 2 *": "0 5 * 2 *",
    }
    say = 'async (texts) => texts.map((await import("./lib/cron.js")).cronText)'
    assert visit(site, "schedules").evaluate(say, list(words)) == list(words.values())


def test_a_bar_of_a_run_from_the_command_line_is_redrawn_in_place(project, visit):
    project.pipeline("""
        @asset
        def train():
            print("loading")
            for state in ("first", "second"):
                print(f"\\r<b>{state}", end="", file=sys.stderr, flush=True)
                while not os.path.exists(state):
                    time.sleep(0.02)
            print("\\rlast", file=sys.stderr)
    """)
    served, run = Served(project), project.start("get", "train")
    page = visit(served, f"runs/{project.wait_until(lambda: served.get('/runs')['runs'])[0]['run_id']}")
    lines = page.locator(".line > :last-child")
    for state in ("first", "second"):
        expect(lines).to_have_text(["loading", f"<b>{state}"])
        project.write(state, "")
    expect(page.locator("h1 .badge")).to_have_text("Succeeded")
    expect(lines).to_have_text(["loading", "last"])
    assert project.finish(run).code == 0
    served.stop()
