from serving import Served
from test_watch import Watch

PIPELINE = "RATE = param('rate')\n@asset\ndef a():\n    return RATE"


def test_each_run_of_a_server_has_its_own_values(project):
    project.write("barca.toml", 'params_file = "p.json"')
    project.write("p.json", '{"rate": 1}')
    project.pipeline(PIPELINE)
    served = Served(project)
    for rate in ({"rate": 2}, ["rate=3"]):
        served.finish("get", "a", params=rate)
    served.post("get", "a", params={"rat": 2}, status=400)
    project.write("p.json", '{"rate": 4}')
    done = [project.get("a", "--server", served.url, *flags) for flags in ((), ["--set=rate=2"], ["--set=rate=3"])]
    assert [(each.value, each.steps) for each in done] == [(4, 1), (2, 0), (3, 0)]
    assert project.barca("status", "--server", served.url, "--set=rate=5").json["summary"]["stale"] == 1
    served.stop()


def test_watch_follows_the_params_file(project):
    project.write("barca.toml", 'params_file = "conf/p.toml"\n[params]\nunused = 0')
    project.write("conf/p.toml", "rate = 1")
    project.pipeline(PIPELINE)
    watch = Watch(project, "a", "--set", "unused=1")
    assert watch.value() == 1
    watch.save("conf/p.toml", "rate = 2")
    assert watch.value() == 2
    watch.save("barca.toml", "[params]\nunused = 0\nrate = 3")
    assert watch.value() == 3
