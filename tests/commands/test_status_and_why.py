PIPELINE = """
    from helpers import scale

    @asset(env=["API_TOKEN"])
    def rows():
        import msgpack
        return [{"n": scale(int(n)), "mode": os.getenv("MODE")} for n in Path("n.txt").read_text().split()]

    @asset(inputs={"rows": rows})
    def count(rows): return len(rows)

    @asset(inputs={"count": count})
    def report(count): return 6 / count
"""


def built(project):
    project.pipeline(PIPELINE)
    project.write("helpers.py", "def scale(n):\n    return n * 2\n\ndef unused(): pass\n")
    project.write("n.txt", "1 2")
    project.env["API_TOKEN"] = "hunter2"
    project.get()


def states(project, *arguments):
    nodes = project.barca("status", *arguments).by_name
    return {name: (node["cache"]["state"], node["cache"]["reason"]) for name, node in nodes.items()}


def test_status_shows_the_shape_and_a_sample(project):
    built(project)
    [node] = project.barca("status", "rows", "--sample", "1").json["nodes"]
    assert (node["shape"]["rows"], node["shape"]["sample"]) == (2, [{"n": 2, "mode": None}])
    assert (project.root / node["last_materialization"]["artifact"]).exists()
    assert project.barca("status", "--pretty").stdout.splitlines()[1].split()[-2:] == ["list", "2x2"]


def test_status_tells_changed_upstream_failed_and_lost_apart(project):
    built(project)
    (project.root / project.barca("status").by_name["report"]["last_materialization"]["artifact"]).unlink()
    assert states(project, "--problems") == {"report": ("stale", "artifact_missing")}
    project.write("n.txt", "")
    assert list(states(project).values()) == [("stale", "changed"), *[("stale", "upstream_stale")] * 2]
    project.get(code=1)
    assert states(project, "--state", "stale") == {"report": ("stale", "failed")}


def test_a_new_key_makes_a_node_partial(project):
    project.pipeline("@asset(partitions={'k': partitions(['a', 'b'])})\ndef each(k): return {'a': 1}[k]")
    project.get("each", "--partition", "k=a")
    [node] = project.barca("status").json["nodes"]
    assert (node["cache"]["state"], node["partitions"]["missing_keys"]) == ("partial", ["k=b"])
    assert "1/2 keys" in project.barca("status", "--pretty").stdout
    project.get("each", code=1)
    cache = project.barca("status").by_name["each"]["cache"]
    assert (cache["state"], cache["detail"]) == ("partial", "its last run failed: KeyError: 'b'")


def test_why_follows_the_chain_to_an_edited_helper_and_shows_its_diff(project):
    built(project)
    project.replace("helpers.py", "n * 2", "n * 3")
    chain = project.barca("why", "report").json["chain"]
    assert [(link["name"], link["needed_by"]) for link in chain] == [
        ("report", None),
        ("count", "p.py:report"),
        ("rows", "p.py:count"),
    ]
    [change] = chain[-1]["changes"]
    assert change["name"] == "helpers.py:scale"
    assert "-    return n * 2\n+    return n * 3" in change["diff"]
    assert change["diff"] in project.barca("why", "report", "--pretty").stdout


def test_why_lists_what_a_hash_covers_and_no_secret(project):
    built(project)
    done = project.barca("why", "rows", env={"API_TOKEN": "swordfish"})
    covers = done.json["covers"]
    assert done.json["detail"].startswith("API_TOKEN changed (if ")
    assert "helpers.py:scale" in covers["code"] and "helpers.py:unused" not in covers["code"]
    assert covers["variables"] == ["API_TOKEN", "MODE"]
    assert [file["path"] for file in covers["files"]] == ["n.txt"]
    assert {"Python", "msgpack"} <= {package["name"] for package in covers["packages"]}
    assert "hunter2" not in done.stdout and "swordfish" not in done.stdout


def test_why_has_no_diff_after_going_back_to_cached_code(project):
    built(project)
    project.replace("helpers.py", "n * 2", "n * 3")
    project.get()
    project.replace("helpers.py", "n * 3", "n * 2")
    [link] = project.barca("why", "rows").json["chain"]
    assert (link["state"], link["changes"]) == ("cached", [])


def test_why_shows_a_pinned_input_that_is_behind(project):
    project.pipeline(
        "@asset(freshness=Manual)\ndef model(): return 1\n@asset(inputs={'m': model})\ndef use(m): return m"
    )
    project.get()
    project.replace("p.py", "return 1", "return 2")
    own, link = project.barca("why", "use").json["chain"]
    assert own["state"] == "cached"
    assert link["behind"] and "+def model(): return 2" in link["changes"][0]["diff"]


def test_the_reason_is_true_of_the_keys_that_a_partial_run_left_stale(project):
    project.pipeline("""
        @asset(partitions={"k": partitions([1, 2, 3])})
        def raw(k):
            return k

        @asset
        def rate():
            return 10

        @asset(partitions={"k": partitions_from(raw)}, inputs={"rate": rate})
        def clean(k, raw, rate):
            return raw * rate
    """)
    project.get("clean")
    for old, new, reason in (("raw * rate", "raw + rate", "p.py:clean changed"), ("10", "20", "input rate changed")):
        project.replace("p.py", old, new)
        project.get("clean", "--partition", "k=1,2")
        assert project.barca("status").by_name["clean"]["cache"]["detail"] == reason
        assert bool(project.barca("why", "clean").json["chain"][0]["changes"]) == ("p.py" in reason)
        assert project.get("clean").by_name["clean"]["detail"] == reason
