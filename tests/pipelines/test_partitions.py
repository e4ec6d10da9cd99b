import pytest

PLANTS = """
PLANTS = ["oslo", "lyon", "graz"]

@asset(partitions={"plant": partitions(PLANTS)})
def output(plant: str):
    return {"plant": plant, "units": ord(plant[0])}

@asset(partitions={"plant": partitions_from(output)})
def waste(plant: str, output: dict):
    return output["units"] % 10

@asset(inputs={"outputs": collect(output), "wastes": collect(waste)})
def overall(outputs, wastes):
    return [[each["plant"] for each in outputs], sum(wastes)]
"""


def test_each_key_is_cached_alone(project, executor):
    project.pipeline(PLANTS)
    done = project.get("overall", "p.py")
    assert (done.value, done.steps) == ([["graz", "lyon", "oslo"], 12], 7)
    assert project.get("overall").steps == 0
    project.replace("p.py", '"graz"]', '"graz", "bern"]')
    done = project.get("overall")
    assert done.steps == 3
    assert done.by_name["waste"]["status"] == "partial"
    assert done.by_name["waste"]["partitions"] == {
        "total": 4,
        "cached": 3,
        "will_run": 1,
        "will_run_keys": ["plant=bern"],
    }


def test_partition_narrows_the_target_what_is_above_it_and_refresh(project, executor):
    project.pipeline(PLANTS)
    done = project.get("waste", "--partition", "plant=oslo")
    assert (done.value, done.steps) == ({"plant=oslo": 1}, 2)
    assert project.barca("status").by_name["waste"]["cache"]["state"] == "partial"
    assert project.get("waste").steps == 4
    assert project.get("waste", "--partition", '{"plant": ["lyon"]}', "--refresh", "output").steps == 2
    assert len(project.barca("get", "waste", "-o", "path").stdout.splitlines()) == 3
    bare = project.get("--partition", "plant=oslo,lyon")
    assert (bare.by_name["overall"]["status"], bare.steps) == ("skipped", 0)
    assert project.get("overall").steps == 1


def test_a_whole_input_reruns_every_key(project, executor):
    project.pipeline("""
        @asset()
        def rate():
            return [2]

        @asset(partitions={"n": partitions([10, 9])}, inputs={"rate": rate})
        def scaled(n, rate):
            return n * rate.pop()

        @asset(inputs={"all": collect(scaled)})
        def ordered(all):
            return all
    """)
    assert project.get("ordered").value == [18, 20]
    project.replace("p.py", "[2]", "[3]")
    done = project.get("ordered")
    assert (done.value, done.steps) == ([27, 30], 4)


def test_a_list_gives_keys_and_a_new_one_runs_alone(project, executor):
    project.pipeline("""
        import datetime

        @asset()
        def days():
            return [datetime.date(2030, 1, 2)]

        @asset(partitions={"day": partitions_from(days), "shift": partitions(range(2))})
        def rota(day, shift: str):
            return [day.day, shift]
    """)
    assert project.get("rota").value == {"day=2030-01-02,shift=0": [2, "0"], "day=2030-01-02,shift=1": [2, "1"]}
    project.replace("p.py", "1, 2)]", "1, 2), datetime.date(2030, 1, 1)]")
    assert project.get("rota").steps == 3
    assert list(project.get("rota", "--partition", "day=2030-01-01,shift=1").value) == ["day=2030-01-01,shift=1"]


@pytest.mark.parametrize(("decorator", "steps"), [("sensor()", 2), ("asset(cutoff=True)", 2), ("asset()", 3)])
def test_a_dict_gives_each_key_its_value(project, decorator, steps):
    project.pipeline(f"""
        @{decorator}
        def versions():
            return {{"a": [1], "b": [2]}}

        @asset(partitions={{"k": partitions_from(versions)}})
        def each(k, versions):
            return versions[0]
    """)
    assert project.get("each").value == {"k=a": 1, "k=b": 2}
    project.replace("p.py", "[2]", "[5]")
    done = project.get("each")
    assert (done.value, done.steps) == ({"k=a": 1, "k=b": 5}, steps)


def test_an_expression_is_evaluated_by_every_command(project, executor):
    project.pipeline("""
        @asset(partitions={"name": partitions(path.stem for path in Path("in").iterdir())})
        def loaded(name):
            return name
    """)
    project.write("in/é x.txt", "")
    assert project.get("loaded").value == {"name=é x": "é x"}
    project.write("in/b.txt", "")
    assert project.get("loaded").steps == 1


def test_any_text_is_a_key(project):
    keys = ["", "../up", "a,b=c", "line\nbreak\0", "x" * 5000, "😀"]
    project.pipeline(f"@asset(partitions={{'k': partitions({keys!r})}})\ndef echo(k):\n    return k\n")
    assert project.get("echo").value == {f"k={key}": key for key in keys}
    assert project.get("echo", "--partition", '{"k": "a,b=c"}').value == {"k=a,b=c": "a,b=c"}


def test_no_keys_collect_to_an_empty_list(project):
    project.pipeline(PLANTS.replace('["oslo", "lyon", "graz"]', "[]"))
    assert project.get("overall").value == [[], 0]
    assert project.get("waste").value == {}


def test_one_failed_key_stops_only_its_own_chain(project, executor):
    project.pipeline(PLANTS.replace("ord(plant[0])", "ord(plant[0]) + int(Path(plant).read_text())"))
    project.write("oslo", "0")
    project.write("graz", "0")
    done = project.get("overall", code=1)
    assert (done.json["failed_node"], done.steps) == ("p.py:output[plant=lyon]", 5)
    assert done.envelope["remediation"].endswith("barca get output --partition plant=lyon")
    project.write("lyon", "0")
    assert project.get("overall").steps == 3


def test_past_a_thousand_keys_only_the_computed_ones_are_listed(project):
    project.pipeline("@asset(partitions={'n': partitions(range(1100))})\ndef many(n):\n    return n\n")
    summary = project.barca("get", "many").value["_barca_partitions"]
    assert (summary["keys"], summary["computed"], len(summary["outputs"]), summary["truncated"]) == (
        1100,
        1100,
        1000,
        True,
    )
    project.replace("p.py", "1100", "1101")
    summary = project.barca("get", "many").value["_barca_partitions"]
    assert (summary["cached"], list(summary["outputs"]), summary["truncated"]) == (1100, ["n=1100"], False)
    assert project.barca("get", "many").steps == 0


@pytest.mark.parametrize("keys", ["partitions(list(Zone))", "partitions_from(zones)", "partitions_from(polled)"])
def test_an_edit_to_the_class_of_a_key_reruns_the_step(project, keys):
    project.pipeline(f"""
        import enum

        class Zone(enum.Enum):
            EU = 1

            def vat(self):
                return 20

        @asset()
        def zones():
            return list(Zone)

        @sensor()
        def polled():
            return list(Zone)

        @asset(partitions={{"zone": {keys}}})
        def tax(zone):
            return zone.vat()
    """)
    assert project.get("tax").value == {"zone=Zone.EU": 20}
    project.replace("p.py", "20", "25")
    assert project.get("tax").value == {"zone=Zone.EU": 25}
    project.replace("p.py", "import enum", "import enum  # for zones")
    assert "tax" not in project.get("tax").ran


def test_a_dry_run_is_sure_only_of_the_keys_below_one_that_will_run(project):
    project.pipeline("""
        @asset(partitions={"k": partitions(["a"])})
        def first(k):
            return k

        @asset(inputs={"firsts": collect(first)}, cutoff=True)
        def any_there(firsts):
            return bool(firsts)

        @asset(partitions={"k": partitions_from(first)}, inputs={"flag": any_there})
        def second(k, first, flag):
            return [first, flag]
    """)
    project.get("second")
    project.replace("p.py", '["a"]', '["a", "b"]')
    assert project.barca("get", "second", "--dry-run").json["summary"] == {"will_run": 3, "cached": 1, "unknown": 1}
    assert project.get("second").steps == 3
