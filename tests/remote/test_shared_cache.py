"""What checkouts get from each other through a remote, and what they don't."""

import shutil

SALES = """
    @asset(partitions={"shop": partitions([f"s{i}" for i in range(12)])})
    def sold(shop):
        return int(shop[1:])

    @asset()
    def bulk():
        return list(range(20_000))

    @asset(inputs={"sold": collect(sold), "bulk": bulk})
    def total(sold, bulk):
        return sum(sold) + len(bulk)
"""
TOTAL = 66 + 20_000
RANDOM = """
    @asset()
    def draw():
        return os.urandom(8).hex()

    @asset(inputs={"draw": draw})
    def loud(draw):
        return draw.upper()
"""


def artifacts(project):
    return sorted(path.parent.name for path in (project.root / ".barca/artifacts").glob("*/*"))


def test_a_fresh_clone_runs_nothing_and_downloads_only_what_it_needs(clone, bucket):
    assert clone(SALES).get("total").steps == 14
    other = clone(SALES)
    done = other.get("total")
    assert (done.steps, done.value, done.json["warnings"]) == (0, TOTAL, [])
    assert artifacts(other) == ["p.py--total"]
    assert len(list((bucket / "default/artifacts").glob("*/*"))) == 14

    assert other.barca("status", "--json").json["summary"]["cached"] == 3
    other.replace("p.py", "sum(sold) +", "sum(sold) -")
    assert other.barca("get", "total", "--dry-run", "--json").json["summary"]["will_run"] == 1
    assert artifacts(other) == ["p.py--total"]
    done = other.get("total")
    assert (done.steps, done.value, done.json["warnings"]) == (1, 66 - 20_000, [])


def test_many_small_artifacts_travel_with_their_records(clone, bucket):
    source = SALES.replace("range(12)", "range(100)")
    clone(source).get("total")
    assert 32 <= len(list((bucket / "default/artifacts").glob("*/*"))) <= 34
    other = clone(source)
    other.get("total")
    other.replace("p.py", "sum(sold) +", "sum(sold) -")
    done = other.get("total")
    assert (done.steps, done.value, done.json["warnings"]) == (1, 4950 - 20_000, [])


def test_looking_writes_nothing_on_either_side(clone, bucket):
    clone(SALES).get("total")
    before = sorted(bucket.rglob("*"))
    other = clone(SALES)
    assert other.barca("get", "total", "--dry-run", "--json").json["summary"]["will_run"] == 0
    assert other.barca("status", "--json").json["summary"]["cached"] == 3
    assert sorted(bucket.rglob("*")) == before
    assert not (other.root / ".barca/metadata.db").exists()


def test_recorded_reads_are_checked_against_each_checkout(clone):
    source = """
        @asset()
        def text():
            return Path("in.txt").read_text() + os.environ.get("SUFFIX", "")
    """
    clone(source, {"in.txt": "a"}).get("text")
    outcomes = [
        clone(source, {"in.txt": text}, **env).get("text")
        for text, env in (("b", {}), ("a", {"SUFFIX": "!"}), ("a", {}), ("b", {}))
    ]
    assert [(done.value, done.steps) for done in outcomes] == [("b", 1), ("a!", 1), ("a", 0), ("b", 0)]


def test_steps_that_leave_or_change_files_run_in_each_checkout(clone):
    source = """
        import sqlite3

        @asset()
        def model():
            Path("model.bin").write_text("weights")

        @asset()
        def table():
            with sqlite3.connect("house.db") as house:
                house.execute("CREATE TABLE IF NOT EXISTS t (a)")
    """
    clone(source).get()
    other = clone(source)
    assert other.get().ran == ["model", "table"]
    assert other.barca("remote", "--json").json["pending"]["results"] == 0


def test_the_newest_refresh_wins(clone):
    first = clone(RANDOM)
    old, new = first.get("loud").value, first.get("loud", "--refresh", "draw").value
    done = clone(RANDOM).get("loud")
    assert (done.steps, done.value) == (0, new) and new != old


def test_racing_writers_leave_a_consistent_remote(clone):
    racers = [clone(RANDOM) for _ in range(3)]
    for project, process in [(project, project.start("get", "loud")) for project in racers]:
        assert project.finish(process).code == 0
    late = clone(RANDOM)
    draw, loud = late.get("draw"), late.get("loud")
    assert (draw.steps, loud.steps, loud.value) == (0, 0, draw.value.upper())


def test_environments_stay_apart(clone):
    clone(RANDOM).get("loud", "--env", "prod")
    other = clone(RANDOM)
    assert (other.get("loud").steps, other.get("loud", "--env", "prod").steps) == (2, 0)


def test_a_read_only_checkout_takes_and_never_gives(clone, bucket):
    clone(RANDOM).get("draw")
    before = sorted(bucket.rglob("*"))
    laptop = clone(RANDOM, BARCA_REMOTE_READ_ONLY="1")
    assert laptop.get("loud").ran == ["loud"]
    assert "read-only" in laptop.error("remote", "push")
    assert sorted(bucket.rglob("*")) == before


def test_results_from_before_the_remote_are_sent_and_lost_artifacts_come_back(clone):
    first = clone(SALES)
    first.get("total", env={"BARCA_REMOTE": "off"})
    assert first.barca("remote", "--json").json["pending"]["results"] == 14
    assert first.get("total").steps == 0
    shutil.rmtree(first.root / ".barca/artifacts")
    first.replace("p.py", "sum(sold) +", "sum(sold) -")
    done = first.get("total")
    assert (done.steps, done.json["warnings"]) == (1, [])


def test_keys_and_queries_come_from_results_that_only_the_remote_has(clone):
    source = """
        @asset()
        def names():
            return ("a", "b")

        @asset(partitions={"name": partitions_from(names)})
        def rows(name):
            return [{"n": n} for n in range(2000)]
    """
    clone(source).get("rows")
    assert clone(source).barca("sql", "select count(*) as n from rows", "--json").json["rows"] == [{"n": 4000}]


def test_artifacts_are_uploaded_while_the_run_goes_on(clone, bucket):
    project = clone("""
        @asset()
        def early():
            return list(range(5000))

        @asset(inputs={"_early": early})
        def late(_early):
            while not Path("go").exists():
                time.sleep(0.02)
    """)
    process = project.start("get", "late")
    project.wait_until(lambda: list(bucket.glob("default/artifacts/*/*")))
    project.write("go", "")
    assert project.finish(process).code == 0


def test_a_sink_is_written_from_the_remote(clone):
    source = """
        @asset()
        @sink("out/rows.json")
        def rows():
            return list(range(5000))

        @asset(inputs={"rows": rows})
        def count(rows):
            return len(rows)
    """
    first, other = clone(source), clone(source)
    first.get("count")
    assert other.get("count").steps == 0
    assert other.read("out/rows.json") == first.read("out/rows.json")


PINNED = RANDOM.replace("@asset()", "@asset(freshness=Manual)")


def test_a_pin_travels_even_when_its_code_has_changed_and_its_file_moved(clone):
    value = clone(PINNED).get("loud").value
    other = clone(PINNED.replace("urandom(8)", "urandom(9)"))
    (other.root / "p.py").rename(other.root / "moved.py")
    assert other.barca("status", "--json").by_name["draw"]["cache"]["behind"]
    done = other.get("loud")
    assert (done.steps, done.value) == (0, value)
    refreshed = other.get("loud", "--refresh", "draw").value
    assert clone(PINNED, {"moved.py": ""}).get("loud").value == value
    third = clone(PINNED)
    (third.root / "p.py").rename(third.root / "moved.py")
    assert third.get("loud").value == refreshed


def test_a_first_result_computed_offline_replaces_no_pin(clone):
    value = clone(PINNED).get("draw").value
    offline = clone(PINNED)
    assert offline.get("draw", env={"BARCA_REMOTE": "off"}).value != value
    offline.barca("remote", "push")
    assert clone(PINNED).get("draw").value == value


def test_an_unchanged_sensor_in_a_new_clone_stands_for_the_last_change(clone, bucket):
    source = """
        @sensor()
        def changed():
            return os.environ["CHANGED"] == "yes"

        @asset(inputs={"_changed": changed})
        def copy(_changed):
            return os.urandom(8).hex()
    """
    first = clone(source, CHANGED="no")
    old, new = first.get("copy").value, first.get("copy", env={"CHANGED": "yes"}).value
    done = clone(source, CHANGED="no").get("copy")
    assert (done.value, done.ran) == (new, ["changed"]) and new != old

    offline = clone(source, CHANGED="no")
    offline.get("changed", env={"BARCA_REMOTE": "off"})
    offline.barca("remote", "push")
    assert clone(source, CHANGED="no").get("copy").value == new
    before = sorted(bucket.rglob("*"))
    assert (first.get("copy").value, sorted(bucket.rglob("*"))) == (new, before)


def test_the_history_is_restored_once(clone):
    first = clone("@asset()\ndef hello():\n    print('good morning')\n")
    run_id = first.get("hello").json["run_id"]
    shutil.rmtree(first.root / ".barca")
    assert [first.barca("remote", "restore", "--json").json["runs"] for _ in range(2)] == [1, 0]
    assert first.barca("logs", run_id).stdout.count("good morning") == 1
