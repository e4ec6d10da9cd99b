"""A server is left alone for a night, in which bad data meets every other trouble."""

import json

import pytest
from serving import Served

pytest.importorskip("apprise")

PIPELINE = """
    @asset(partitions={"shop": partitions(["a", "b"])})
    @sink("out/sales.json")
    def sales(shop):
        return int(Path(shop).read_text())

    @asset(inputs={"sales": collect(sales)})
    @sink("out/all.json")
    def together(sales):
        return list(sales)

    @task(freshness=Schedule("* * * * * *"), inputs={"together": together})
    def nightly(together):
        with open("shipped", "a") as shipped:
            print(*together, file=shipped)
"""
QUALITY = """
    from p import sales

    @check(sales)
    def positive(amount):
        if amount == -99 and not os.path.exists("checking"):
            Path("checking").touch()
            time.sleep(600)
        assert amount > 0, "a refund"
"""


class Night:
    """Every wait also looks at the sinks, and fails if one holds an amount that is not positive."""

    def __init__(self, project, inbox):
        self.project, self.inbox, self.expected = project, inbox, []
        self.server = None

    def deliver(self, shop, amount):
        self.project.write("incoming", str(amount))
        (self.project.root / "incoming").replace(self.project.root / shop)

    def exported(self):
        return [json.loads(path.read_text()) for path in sorted(self.project.root.glob("out/[!.]*.json"))]

    def wait(self, condition):
        def look():
            assert "-" not in str(self.exported())
            return condition()

        self.project.wait_until(look)

    def fail_again(self):
        def failures():
            return self.server.get("/schedule")[0]["failures"]

        before = failures()
        self.wait(lambda: failures() > before)

    def hear(self, *words):
        self.expected += [f"p.py:nightly {word}" for word in words]
        self.wait(lambda: len(self.inbox.bodies) >= len(self.expected))
        messages = list(map(json.loads, self.inbox.bodies))
        assert [each["title"].partition(": ")[2] for each in messages] == self.expected
        return messages[-len(words)]["message"]


def test_each_trouble_gives_one_alert_and_one_recovery_and_no_sink_gets_bad_data(project, inbox):
    project.write("barca.toml", f'[alerts]\nurls = ["json://{inbox.address}/hook"]\n')
    project.pipeline(PIPELINE)
    project.pipeline(QUALITY, "quality.py")
    night = Night(project, inbox)
    night.deliver("a", 1)
    night.deliver("b", 2)
    night.server = Served(project)
    night.wait(lambda: night.exported() == [[1, 2], 1, 2])

    # A check fails for one key, and the other goes on.
    night.deliver("a", -1)
    assert "check quality.py:positive[shop=a] failed" in night.hear("failed")
    night.deliver("b", 3)
    night.wait(lambda: night.exported() == [[1, 2], 1, 3])
    night.fail_again()
    night.deliver("a", 4)
    night.hear("recovered")
    assert night.exported() == [[4, 3], 4, 3]

    # The check's file breaks, and bad data comes meanwhile. Mending the file is no recovery yet.
    project.pipeline(QUALITY + "    def (\n", "quality.py")
    assert "quality.py:" in night.hear("failed")
    night.deliver("a", -2)
    night.fail_again()
    project.pipeline(QUALITY, "quality.py")
    night.fail_again()
    night.deliver("a", 5)
    night.hear("recovered")

    # The schedule's own file breaks, first by itself and then while a check is failing.
    project.pipeline(PIPELINE + "    def (\n")
    assert "p.py:" in night.hear("failed")
    project.pipeline(PIPELINE)
    night.hear("recovered")
    night.deliver("a", -3)
    night.hear("failed")
    project.pipeline(PIPELINE + "    def (\n")
    night.wait(lambda: night.server.get("/health")["status"] == "degraded")
    project.pipeline(PIPELINE)
    night.fail_again()
    night.deliver("a", 6)
    night.hear("recovered")

    # The server is killed with a bad result cached, and its check yet to give a verdict.
    night.deliver("b", -99)
    night.wait((project.root / "checking").exists)
    night.server.process.kill()
    night.server.process.wait()
    night.server = Served(project)
    assert "server was killed" in night.hear("failed")
    night.fail_again()
    night.deliver("b", 7)
    night.hear("recovered")

    # The receiver is down for the whole of a trouble, and the server that saw it has gone when it is back.
    inbox.status = 503
    night.deliver("a", -4)
    night.wait(lambda: inbox.refused)
    night.deliver("a", 8)
    night.wait(lambda: night.server.get("/schedule")[0]["failures"] == 0 and night.exported() == [[8, 7], 8, 7])
    night.server.stop()
    inbox.status = 200
    night.server = Served(project)
    assert "a refund" in night.hear("failed", "recovered")
    night.server.stop()

    assert len(inbox.bodies) == len(night.expected) and "-" not in project.read("shipped")
    assert project.barca("alerts").json == {"receivers": 1, "failing": [], "unsent": []}
