import shutil

SETTINGS = '[env.dev]\nfallback = "prod"\n[env.dev.params]\nrows = 5\n'
PIPELINE = """
    import sqlite3

    @asset
    def raw():
        return Path("raw.txt").read_text() * 10_000

    @asset(inputs={"raw": raw})
    def sample(raw):
        return raw[: param("rows", 9)]

    @asset(freshness=Manual)
    def pinned():
        return 1

    @asset
    def place():
        return context().env

    @asset
    def loaded():
        with sqlite3.connect("w.db") as db:
            db.execute("create table if not exists t (n)")
            db.execute("insert into t values (1)")
"""


def set_up(project):
    project.write("barca.toml", SETTINGS)
    project.write("raw.txt", "a")
    project.pipeline(PIPELINE)
    return project


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_dev_computes_only_what_it_cannot_take_from_prod(project):
    set_up(project).get("--env", "prod")
    before = files(prod := project.root / ".barca/envs/prod")
    assert project.barca("status", "raw", "--env", "dev").json["summary"]["cached"] == 1
    assert project.get("--env", "dev").ran == ["loaded", "pinned", "place", "sample"]
    assert project.get("raw", "--env", "dev", "--refresh", "raw").ran == ["raw"]
    assert files(prod) == before
    project.write("raw.txt", "b")
    assert project.get("sample", "--env", "dev").value == "bbbbb"
    project.write("raw.txt", "c")
    project.get("raw", "--env", "prod")
    assert project.get("raw", "--env", "dev").steps == 0
    shutil.rmtree(project.root / ".barca/envs/dev/artifacts")
    assert project.barca("get", "raw", "--env", "dev", "--dry-run").json["summary"]["will_run"] == 0
    assert project.get("raw", "--env", "dev").steps == 0
    shutil.rmtree(prod)
    assert project.get("sample", "--env", "dev").ran == ["sample"]


def test_a_damaged_result_of_prod_is_computed_again(project):
    path = set_up(project).barca("get", "raw", "--env", "prod").value["_barca_artifact"]["path"]
    project.write(path, project.read(path).replace("a", "z"))
    assert project.get("sample", "--env", "dev").value == "aaaaa"


def test_dev_takes_results_from_the_remote_of_prod(new_project, tmp_path):
    server, laptop = set_up(new_project("server")), set_up(new_project("laptop"))
    server.env["BARCA_REMOTE_URI"] = laptop.env["BARCA_REMOTE_URI"] = str(tmp_path / "remote")
    server.get("--env", "prod")
    before = files(tmp_path / "remote/prod")
    assert laptop.barca("get", "sample", "--env", "dev", "--dry-run").json["summary"]["will_run"] == 1
    done = laptop.get("sample", "--env", "dev")
    assert (done.value, done.ran, done.json["warnings"]) == ("aaaaa", ["sample"], [])
    assert laptop.get("sample", "--env", "dev", "--set", "rows=9").steps == 0
    assert files(tmp_path / "remote/prod") == before
    assert not (laptop.root / ".barca/envs/prod").exists()
