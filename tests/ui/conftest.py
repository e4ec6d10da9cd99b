"""A headless Chromium, and a served project for the tests that can share one."""

import shutil

import pytest
from serving import Served
from shown import PIPELINE

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Not for the session: while Playwright is open, its event loop keeps other tests from running their own.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the web UI's tests need `chromium` on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a page of a server's UI. A script error, a breach of the policy or an outside request fails the test."""
    context = browser.new_context(viewport={"width": 1360, "height": 800}, reduced_motion="reduce")
    page = context.new_page()
    faults, origins = [], []
    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    page.on("console", lambda said: said.type == "error" and "to load" not in said.text and faults.append(said.text))
    page.on("request", lambda request: request.url.startswith(tuple(origins)) or faults.append(request.url))

    def visit(served, address=""):
        origins.append(f"{served.url}/")
        page.goto(f"{served.url}/ui/#/{address}")
        return page

    yield visit
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def site(lasting_project):
    """Each test changes only the nodes that are there for it."""
    project = lasting_project
    project.write("helpers.py", "def rate():\n    return 2\n")
    project.pipeline(PIPELINE)
    first = project.barca("get", "total,marked,broken,daily,rows,frame,thing,huge,shared_parts", code=1)
    served = Served(project, "--timezone", "utc")
    served.first_run = first.json["run_id"]
    yield served
    served.stop()
