import pytest
from serving import Served

expect = pytest.importorskip("playwright.sync_api").expect


def test_a_run_starts_with_the_parameters_that_were_typed(project, visit):
    project.pipeline("@asset\ndef a():\n    return param('rate', 1)")
    served = Served(project)
    page = visit(served, "nodes/a")
    for text, said in (("rat=2", "Did you mean 'rate'"), ("rate=2\n", "Run started")):
        page.get_by_role("button", name="Parameters").click()
        page.locator("dialog textarea").fill(text)
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_text(said)).to_be_visible()
    project.wait_until(lambda: project.barca("status", "--set", "rate=2").json["summary"]["cached"])
    project.get("a")
    expect(page.get_by_text("rate = 1")).to_be_visible()
    page.get_by_role("link", name="Runs").first.click()
    expect(page.get_by_text("rate=2")).to_be_visible()
    served.stop()
