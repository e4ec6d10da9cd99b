import pytest


@pytest.fixture
def shop(project):
    project.pipeline("""
        @asset(tags=["raw"])
        def orders(): return 1

        @asset(inputs={"orders": orders}, tags={"team": "finance"})
        def total(orders): return orders + 1

        @task(inputs={"total": total}, tags={"team": "finance"})
        def send(total): return total + 1

        @asset(name="c++", tags={"team": "hr"})
        def apart(): return 0
    """)
    return project


def values(done):
    return {name: entry["final_output"] for name, entry in done.json["targets"].items()}


def test_a_selector_keeps_the_kinds_that_the_command_takes(shop):
    assert values(shop.get("orders+")) == {"orders": 1, "total": 2}
    assert values(shop.barca("run", "tag:raw+")) == {"send": 3}
    assert values(shop.get("tag:team=finance")) == {"total": 2}
    assert values(shop.get("tag:team,total")) == {"total": 2, "c++": 0}
    assert shop.get("c++").value == 0
    assert shop.get("total", "--refresh", "tag:team").ran == ["total"]
    assert set(shop.barca("get", "orders+", "--dry-run").by_name) == {"orders", "total"}
    assert set(shop.barca("status", "total+").by_name) == {"orders", "total", "send"}
    assert set(shop.barca("graph", "tag:raw", "--json").by_name) == {"orders"}


def test_a_selector_that_matches_nothing_is_a_usage_error(shop):
    assert "Did you mean 'raw'" in shop.error("get", "tag:rew")
    assert "selects no task" in shop.error("run", "tag:raw")
    assert "Did you mean 'orders'" in shop.error("status", "order+")
    shop.pipeline("@asset(tags=['raw'], nothing=1)\ndef late(): return 1", "q.py")
    assert "q.py" in shop.error("get", "tag:raw")


def test_a_command_about_one_node_takes_a_selector_of_one(shop):
    assert shop.barca("why", "tag:raw").json["id"] == "p.py:orders"
    assert shop.barca("versions", "tag:team=finance").json["id"] == "p.py:total"
    assert "selects 3 nodes" in shop.error("stats", "orders+")
