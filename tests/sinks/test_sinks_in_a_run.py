import json
import shutil


def files(project):
    out = project.root / "out"
    return sorted(str(path.relative_to(out)) for path in out.rglob("*") if path.is_file())


def sinks(project, *arguments):
    steps = project.barca("get", *arguments, "--dry-run").json["steps"]
    return {sink["path"]: sink["action"] for step in steps for sink in step.get("sinks", ())}


def test_a_sink_holds_what_was_served_without_the_step_running(project, executor):
    project.pipeline("""
        @asset()
        @sink("out/a.json")
        @sink("out/b.json")
        def total():
            return 1
    """)
    project.get()
    project.replace("p.py", "return 1", "return 2")
    project.get()
    project.replace("p.py", "return 2", "return 1")
    assert (project.get().steps, project.read("out/a.json"), project.read("out/b.json")) == (0, "1", "1")
    project.write("out/b.json", "edited")
    assert (project.get().steps, project.read("out/b.json")) == (0, "1")


def test_a_dry_run_names_the_sinks_to_write_and_writes_none(project):
    project.pipeline(f"""
        @asset()
        @sink("out/a.json")
        @sink("file://{project.root}/out/b.json")
        def total():
            return 1
    """)
    assert (list(sinks(project).values()), files(project)) == (["write", "write"], [])
    project.get()
    (project.root / "out/a.json").unlink()
    assert list(sinks(project).values()) == ["write", "current"]
    assert "Sinks to write: out/a.json\n" in project.barca("get", "--dry-run", "--pretty").stdout
    assert files(project) == ["b.json"]


def test_a_dataset_nests_in_declared_order_and_loses_removed_keys(project, executor):
    project.pipeline("""
        @asset(partitions={"year": partitions([1, 2]), "shop": partitions(["a b"])})
        @sink("out/first/")
        def first(year, shop):
            return year

        @asset(partitions={"shop": partitions_from(first)})
        @sink("out/second/", partition_by=["g"], rows_per_file=1)
        def second(year, shop, first):
            return [{"g": "x", "n": n} for n in range(first)]
    """)
    project.get("--partition", "year=1")
    project.replace("p.py", "[1, 2]", "[2]")
    assert project.get().steps == 2
    assert [name for name in files(project) if "_barca" not in name] == [
        "first/year=2/shop=a%20b/part-0.jsonl",
        "second/year=2/shop=a%20b/g=x/part-0.jsonl",
        "second/year=2/shop=a%20b/g=x/part-1.jsonl",
    ]
    assert project.read("out/first/year=2/shop=a%20b/part-0.jsonl") == "2\n"
    assert set(sinks(project).values()) == {"current"}


def test_keys_get_plain_file_names_unless_two_would_share_one(project):
    project.pipeline("""
        @asset(partitions={"k": partitions(["a b", "10:30", "x/y[1]"])})
        @sink("out/f.json")
        def each(k):
            return k
    """)
    project.get()
    assert files(project) == ["f_k_10--30.json", "f_k_a_b.json", "f_k_x__y_1.json"]
    project.replace("p.py", '"a b",', '"a b", "a_b",')
    project.get("--partition", "k=a_b")
    project.get("--partition", "k=a b")
    assert [json.loads(project.read(f"out/f_k_{name}.json")) for name in ("a_b", "a%20b")] == ["a_b", "a b"]


def test_only_keys_that_succeed_in_some_attempt_are_exported(project):
    project.pipeline("""
        @asset(partitions={"k": partitions(["late", "never"])}, retries=2, batch="all")
        @sink("out/f.json")
        def each(k):
            if not os.path.exists("tried"):
                open("tried", "a").close()
                raise OSError
            return {"late": 1} if "late" in k else {}
    """)
    assert project.get(code=1).json["failed_node"] == "p.py:each[k=never]"
    assert files(project) == ["f_k_late.json"]


def test_a_failed_sink_stops_what_is_below_and_keeps_the_result(project):
    project.pipeline("""
        @asset()
        @sink("out/data/")
        def first():
            return 1

        @asset(inputs={"n": first})
        def second(n):
            return n
    """)
    project.write("out/data/mine.txt", "mine")
    done = project.get(code=1)
    assert (done.by_name["second"]["status"], files(project)) == ("skipped", ["data/mine.txt"])
    assert "its sink 'out/data/' can't be written: it holds 'mine.txt'" in done.envelope["error"]
    shutil.rmtree(project.root / "out")
    assert (project.get().ran, project.read("out/data/part-0.jsonl")) == (["second"], "1\n")


def test_the_password_in_a_url_is_not_shown(project):
    project.pipeline("@asset()\n@sink('nowhere://me:hunter2@place/a.json')\ndef total(): return 1")
    for done in (project.get(code=1), project.barca("get", "--dry-run")):
        assert "nowhere://me@place/a.json" in done.stdout
        assert "hunter2" not in done.stdout + done.stderr


def test_two_sinks_cannot_share_a_path(project):
    project.pipeline("@asset()\n@sink('out/a.json')\ndef one(): return 1")
    project.pipeline("@asset()\n@sink('./out//a.json')\ndef two(): return 2", "q.py")
    assert "q.py:6: this sink of asset 'two' has the same path as the one at p.py:6" in project.error("get")
    project.replace("q.py", "@asset()", "@asset(partitions={'k': partitions([1])})")
    project.replace("q.py", "two()", "two(k)")
    project.get()
    assert files(project) == ["a.json", "a_k_1.json"]


def test_a_sink_never_replaces_source_settings_or_the_cache(project):
    for path in ("p.py", "out/../barca.toml", ".barca/metadata.db", ".barca/"):
        project.pipeline(f"@asset\n@sink({path!r})\ndef a(): return 1")
        assert "p.py:6: this sink of asset 'a' would overwrite" in project.error("get", "a")
