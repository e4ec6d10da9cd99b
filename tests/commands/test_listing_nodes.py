from collections import Counter

PIPELINE = """
    Path("imported").touch()

    @sensor
    def regions(): return ["emea", "apac"]

    @asset(env=["RATE"])
    def raw(): return 1

    @asset(partitions={"region": partitions_from(regions)}, inputs={"raw": raw})
    def sales(region, raw): return raw

    @asset(partitions={"n": partitions([1, 2, 3])})
    def numbers(n): return n

    @asset(inputs={"sales": collect(sales), "raw": raw}, freshness=Manual)
    def total(sales, raw): return sum(sales) + raw

    @task(inputs={"total": total}, freshness=Schedule("0 5 * * *"))
    def notify(total): print(total)

    money = group("Money", members=[sales, total], output=total)
"""


def test_list_gives_inputs_freshness_and_the_next_local_fire(project):
    project.pipeline(PIPELINE)
    nodes = project.barca("list", env={"TZ": "Asia/Kolkata"}).by_name
    assert list(nodes).index("raw") < list(nodes).index("total")
    assert (nodes["total"]["freshness"], nodes["total"]["inputs"]) == ("manual", ["p.py:sales", "p.py:raw"])
    assert nodes["raw"]["env"] == ["RATE"]
    assert (nodes["notify"]["schedule"], nodes["notify"]["next_fire"][11:]) == ("0 5 * * *", "05:00:00")
    [group] = project.barca("list", "--groups").json["groups"]
    assert (group["id"], group["members"]) == ("group:p.py:money", ["p.py:sales", "p.py:total"])


def test_limit_and_fields_trim_the_list(project):
    project.pipeline(PIPELINE)
    reply = project.barca("list", "--limit", "1", "--fields", "kind").json
    assert (reply["nodes"], reply["total"], reply["truncated"]) == ([{"kind": "sensor"}], 6, True)
    assert project.barca("status", "--limit", "0").json["nodes"] == []
    assert "contradict" in project.error("list", "--limit", "0", "--all")


def test_no_inspecting_command_imports_the_pipeline_or_records_a_run(project):
    project.pipeline(PIPELINE)
    for command in ("list", "status", "plan", "graph", "why total", "stats raw", "logs", "doctor", "get --dry-run"):
        assert project.barca(*command.split(), "--pretty").stdout or command == "logs"
    assert project.barca("history").json == {"runs": [], "total": 0, "truncated": False}
    assert not (project.root / "imported").exists()


def test_a_plan_has_each_key_once_and_inputs_first(project):
    project.pipeline(PIPELINE)
    assert project.barca("plan").json["unknown_keys"] == ["p.py:sales"]
    project.get("regions")
    plan = project.barca("plan").json
    places = [
        (step, (phase, stream, place))
        for phase, entry in enumerate(plan["phases"])
        for stream, steps in enumerate(entry["streams"])
        for place, step in enumerate(steps["steps"])
    ]
    counts = Counter(step for step, _ in places)
    assert (plan["total_steps"], len(places), counts["p.py:sales"], counts["p.py:numbers"]) == (9, 9, 2, 3)
    for node in plan["nodes"]:
        for above in node["inputs"]:
            before, after = dict(places)[above], dict(places)[node["id"]]
            assert before[0] < after[0] or (before[:2] == after[:2] and before < after)
    assert project.barca("plan", "--partition", "region=emea").json["total_steps"] == 6


def test_a_file_that_does_not_parse_is_a_warning_and_a_wrong_node_an_error(project):
    project.pipeline(PIPELINE)
    project.write("broken.py", "from barca import asset\n@asset\ndef oops(:\n")
    for command in ("list", "status", "graph", "plan"):
        assert "broken.py:3" in project.barca(command).stderr
    assert "broken.py:3" in project.error("list", "broken.py")
    project.replace("p.py", "0 5 * * *", "soon")
    assert "not a valid cron" in project.error("list", "p.py")


def test_the_tree_shows_a_targets_inputs(project):
    project.pipeline(PIPELINE)
    assert project.barca("graph", "notify", "--format", "tree").stdout.splitlines() == [
        "notify (task)",
        "└─ total",
        "   ├─ sales[region]",
        "   │  ├─ raw",
        "   │  └─ regions (sensor)",
        "   └─ raw",
    ]


def test_the_tree_of_a_long_chain_stays_narrow_and_whole(project):
    links = "".join(f"@asset(inputs={{'x': a{n}}})\ndef a{n + 1}(x): return x\n" for n in range(1200))
    project.pipeline(f"@asset\ndef a0(): return 0\n{links}")
    lines = project.barca("graph", "--pretty").stdout.splitlines()
    assert max(map(len, lines)) < 80
    assert {word for line in lines for word in line.split()} >= {f"a{n}" for n in range(1201)}


def test_names_stay_text_in_diagrams(project):
    project.pipeline("@asset\ndef a(): return 1\n@asset(inputs={'a': a})\ndef b(a): return a", name='x"<i>.py')
    project.pipeline("@asset\ndef a(): return 2")
    assert '"x\\"<i>.py:a" -> "x\\"<i>.py:b";' in project.barca("graph", "--format", "dot").stdout
    assert '["x#34;#60;i#62;.py:a"]' in project.barca("graph", "--format", "mermaid").stdout
