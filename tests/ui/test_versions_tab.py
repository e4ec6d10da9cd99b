"""An asset's versions, side by side and as a chart."""

import re

import pytest
from serving import Served

expect = pytest.importorskip("playwright.sync_api").expect


def test_versions_show_their_parameters_and_metrics_and_follow_runs(project, visit):
    project.pipeline("""
        @asset
        def model():
            rate = param("rate", 1)
            return {"<b>auc": rate / 8, "gain": 2 - rate}
    """)
    project.get("model")
    project.barca("tag", "model", "production")
    served = Served(project)
    try:
        page = visit(served, "nodes/model?tab=versions")
        rows, bars = page.locator("tbody tr"), page.locator(".bars i")
        expect(rows).to_have_count(1)
        project.get("model", "--set", "rate=4")
        expect(rows).to_have_count(2)
        assert page.locator("th").all_text_contents()[:5] == ["Version", "Tags", "rate", "<b>auc", "gain"]
        assert rows.first.locator("td").all_text_contents()[1:5] == ["", "4", "0.5", "-2"]
        expect(rows.last).to_contain_text("currentproduction")
        old, new = (bar.bounding_box() for bar in bars.all())
        assert new["height"] == pytest.approx(4 * old["height"], abs=2)
        page.get_by_role("button", name="gain").click()
        expect(page.locator(".bars a").last).to_have_attribute("title", re.compile("^gain -2"))
        above, below = (bar.bounding_box() for bar in bars.all())
        assert below["y"] == pytest.approx(above["y"] + above["height"], abs=2)
    finally:
        served.stop()
