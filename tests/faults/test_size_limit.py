import pytest
from mishaps import artifacts, calls, debris, pipeline, query, wait_for_call

from barca_core.service.gc import collect
from barca_core.service.session import Session

BLOB = """
@asset
def blob():
    note("blob")
    return "a" * 9998

@asset(inputs={"text": blob})
def first(text):
    note("first")
    return text[0]
"""


def gc(project, *arguments, **options):
    return project.barca("gc", *arguments, "--json", **options).json


def go_through(project, letters, target="blob", **options):
    """Get the target with each letter in turn in the code, where "a" stands at first."""
    for old, new in zip("a" + letters, letters, strict=False):
        project.replace("p.py", f'"{old}" *', f'"{new}" *')
        project.get(target, **options)


def letters_kept(project):
    return "".join(sorted(path.read_text()[1] for path in artifacts(project, "blob")))


def test_superseded_results_go_first_and_oldest_first(project):
    pipeline(project, BLOB)
    go_through(project, "abcda")
    expected = {"size_bytes": 40000, "limit_bytes": 25000, "after_bytes": 20000}
    expected |= {"evicted_files": 2, "evicted_bytes": 20000}
    expected["evicted_nodes"] = []
    assert gc(project, "--max-size", "25kB", "--dry-run") == {"dry_run": True, **expected}
    assert letters_kept(project) == "abcd"
    assert gc(project, "--max-size", "25kB") == {"dry_run": False, **expected}
    assert letters_kept(project) == "ad"
    assert query(project, "SELECT artifact_bytes FROM totals") == [(20000,)]
    assert query(project, "SELECT count(*) FROM runs") == [(5,)]
    assert project.get("blob").ran == []
    project.replace("p.py", '"a" *', '"b" *')
    done = project.get("blob")
    assert (done.ran, done.json["warnings"]) == (["blob"], [])


def test_superseded_results_are_limited_in_number_too(project, monkeypatch):
    pipeline(project, BLOB)
    go_through(project, "abcd")
    monkeypatch.setattr("barca_core.service.gc.MAX_SUPERSEDED", 1)
    with Session.open(str(project.root)) as session:
        assert collect(session)["evicted_files"] == 2
    assert letters_kept(project) == "cd"


def test_a_run_keeps_the_limit_but_never_evicts_what_it_served(project):
    pipeline(project, BLOB)
    project.write("barca.toml", '[cache]\nmax_size = "25kB"')
    go_through(project, "abc")
    assert letters_kept(project) == "bc"
    assert project.get("first", env={"BARCA_CACHE_MAX_SIZE": "1"}).value == "c"
    assert letters_kept(project) == "c"
    assert project.get("first").ran == []


def test_an_evicted_result_is_computed_again_only_when_its_value_is_needed(project):
    pipeline(project, BLOB)
    project.get("first")
    project.get("first", "--refresh", "blob")
    assert gc(project, "--max-size", "100")["after_bytes"] == 3
    assert query(project, "SELECT artifact_bytes FROM totals") == [(3,)]
    assert project.get("first").ran == []
    assert project.barca("status").by_name["blob"]["cache"]["reason"] == "artifact_missing"
    done = project.get("blob")
    assert (done.ran, done.json["warnings"]) == (["blob"], [])
    assert project.get("first").ran == []
    assert query(project, "SELECT artifact_bytes FROM totals") == [(10003,)]


def test_pins_and_observations_survive_a_limit_of_nothing(project):
    pipeline(
        project,
        """
        @asset(freshness=Manual, partitions={"k": partitions(range(1100))}, batch="all")
        def pinned(k): return {key: time.time() for key in k}
        @sensor
        def quiet(): return False, time.time()
        @asset(inputs={"a": collect(pinned), "b": quiet})
        def both(a, b): return [a, b]
        """,
    )
    before = project.get("both").value
    assert gc(project, "--max-size", "0")["evicted_files"] == 1
    done = project.get("both")
    assert (done.value, done.ran) == (before, ["both", "quiet"])


@pytest.mark.parametrize("then", ["nothing", "moved", "broken", "not named"])
def test_an_asset_marked_manual_since_it_ran_is_kept(project, then):
    text = "@asset{}\ndef rate(): return time.time()\n"
    project.pipeline(text.format(""))
    before = project.get("rate").value
    (project.root / "p.py").unlink()
    name = "moved/q.py" if then == "moved" else "p.py"
    project.pipeline(text.format("(freshness=Manual)") + "def (" * (then == "broken"), name)
    if then == "not named":
        project.pipeline("@asset\ndef other(): return 1", "other.py")
        project.get("other", "other.py", env={"BARCA_CACHE_MAX_SIZE": "0"})
    else:
        assert gc(project, "--max-size", "0")["evicted_files"] == 0
    project.pipeline(text.format("(freshness=Manual)"), name)
    assert project.get("rate").value == before


def test_what_a_running_command_needs_is_kept_and_the_rest_is_not(project):
    slow = """
@asset
def gate(): hold("go")
@asset(inputs={"text": blob, "_": gate})
def late(text, _): return text[0]
"""
    pipeline(project, BLOB + slow)
    go_through(project, "ab")
    running = project.start("get", "late", "-o", "value", "--json")
    wait_for_call(project, "holding go")
    project.replace("p.py", '"b" *', '"c" *')
    project.get("blob")
    gc(project, "--max-size", "0")
    assert letters_kept(project) == "b"
    project.write("go", "")
    assert project.finish(running).value == "b"
    assert calls(project).count("blob") == 3


def test_gc_clears_debris_and_unused_records_but_not_the_users_files(project):
    project.write("data.txt", "1")
    project.pipeline("@asset\ndef old(): return Path('data.txt').read_text()")
    project.get()
    folder = artifacts(project)[0].parent
    project.pipeline("@asset\ndef new(): return 1")
    project.get()
    for name in (f"{'0' * 32}.json", f"{'0' * 32}.json.1234.draft", "notes.txt", "../../tmp/0123456789ab/1.tmp"):
        project.write(folder / name, "x")
    assert gc(project)["evicted_files"] == 2
    assert not debris(project)
    assert gc(project, "--max-size", "1")["evicted_files"] == 1
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]
    assert query(project, "SELECT node FROM heads") == [("p.py:new",)]
    assert query(project, "SELECT * FROM traces") == []
    assert not any(b"old" in packed for (packed,) in query(project, "SELECT packed FROM parts"))
    assert project.get().ran == []


def test_what_the_remote_lacks_goes_last_and_what_it_has_is_fetched_again(project, tmp_path):
    pipeline(project, BLOB)
    go_through(project, "a")
    project.write("barca.toml", f'[remote]\nuri = "file://{tmp_path}/remote"')
    go_through(project, "b")
    project.replace("p.py", '"b" *', '"c" *')
    project.get("blob", env={"BARCA_REMOTE": "off"})
    project.replace("p.py", '"c" *', '"b" *')
    project.get("blob", env={"BARCA_REMOTE": "off"})
    gc(project, "--max-size", "10kB")
    assert letters_kept(project) == "c"
    assert project.barca("status").by_name["blob"]["cache"]["state"] == "cached"
    done = project.get("blob")
    assert (done.value[0], done.ran) == ("b", [])


def test_each_environment_has_its_own_limit(project):
    pipeline(project, BLOB)
    assert gc(project)["size_bytes"] == 0
    assert not (project.root / ".barca").exists()
    project.get("blob")
    project.get("blob", "--env", "dev")
    assert gc(project, "--max-size", "off", "--env", "dev")["limit_bytes"] is None
    assert "Removed 1 file (10.0 kB)" in project.barca("gc", "--max-size", "0", "--env", "dev", "--pretty").stdout
    assert project.get("blob").ran == []
    assert "20GB" in project.error("gc", "--max-size", "lots")


def test_the_oldest_runs_and_their_logs_are_forgotten(project):
    project.pipeline("@task\ndef talk(): print('x' * int(os.environ['SIZE']))")
    for _ in range(2):
        project.barca("run", "talk", env={"SIZE": "1"})
    query(project, "UPDATE runs SET bytes = 200000000")
    newer = query(project, "SELECT run_id FROM runs ORDER BY started")[1]
    last = (project.barca("run", "talk", env={"SIZE": "4000000"}).json["run_id"],)
    for table in ("runs", "steps", "logs"):
        assert set(query(project, f"SELECT run_id FROM {table}")) == {newer, last}
