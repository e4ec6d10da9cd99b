import json
import subprocess
import sys

import pytest

TRAINING = """
    from functools import cache

    RATE = param("train.lr", 0.01)

    @cache
    def epochs():
        return param("train.epochs")

    @asset
    def model():
        return [RATE, epochs()]

    @asset
    def other_model():
        return epochs()

    @asset(inputs={"model": model})
    def plot(model):
        return [*model, param("plot.dpi", 72)]

    @asset(track_reads=False)
    def untracked():
        return [RATE, param("plot.dpi", 72)]
"""


@pytest.fixture
def training(project):
    project.write("barca.toml", 'params_file = "params.yaml"\n')
    project.write("params.yaml", "train: {lr: 1e-1, epochs: 3}\n")
    project.pipeline(TRAINING)
    return project


def python(project, code):
    options = {"cwd": project.root, "env": project.env, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", f"import barca\n{code}"], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_step_depends_on_the_values_that_it_reaches(training):
    assert training.get("plot").value == [0.1, 3, 72]
    training.get()
    training.write("params.yaml", "# New.\ntrain: {epochs: 3, lr: 0.1}\nplot: {dpi: 300}\nunused: 1\n")
    assert training.barca("get", "--dry-run").by_name["plot"]["detail"] == "plot.dpi 72 → 300"
    assert training.get().ran == ["plot", "untracked"]
    training.replace("params.yaml", "0.1", "0.2")
    assert training.barca("status").by_name["model"]["cache"]["detail"] == "train.lr 0.1 → 0.2"
    assert training.get().ran == ["model", "plot", "untracked"]
    training.replace("params.yaml", "epochs: 3", "epochs: 4")
    assert training.get("-j", "1").ran == ["model", "other_model", "plot"]
    training.write("params.yaml", "train: {lr: 0.1, epochs: 3}\n")
    assert training.get().steps == 0


def test_set_lasts_for_one_command(training, executor):
    training.get("plot")
    flags = "--set", "train.lr=0.5"
    assert training.barca("why", "model", *flags).json["detail"] == "train.lr 0.1 → 0.5"
    assert training.get("plot", *flags).value == [0.5, 3, 72]
    assert training.barca("why", "model", *flags).json["covers"]["params"] == {"train.lr": 0.5, "train.epochs": 3}
    assert training.barca("status", "plot", *flags).json["summary"]["cached"] == 2
    assert "0.5" in training.barca("sql", "from model", *flags).stdout
    assert "0.5" not in training.barca("sql", "from model").stdout
    assert [training.get("plot", *each).steps for each in (flags, (), ("--set", "plot.dpi=72"))] == [0, 0, 0]


def test_a_file_may_have_dotted_names_but_no_name_twice(project):
    project.write("barca.toml", 'params_file = "p.yml"')
    project.write("p.yml", "t.lr: 2\nt: {hosts: {a.org: 1}}\n")
    project.pipeline("@asset\ndef t():\n    return [param('t.lr', 1), param('t.hosts')]")
    assert project.get("t").value == [2, {"a.org": 1}]
    project.write("p.yml", "t: {lr: 2}\nt: {hosts: {}}\n")
    assert "p.yml: 't' is given twice (at line 2)" in project.error("get")


def test_sources_merge_and_null_is_a_value(project):
    project.write("p.yml", "\ufeffbase: &b {a: no, b: 010}\nt: {<<: *b, c: null, d: 1, e: 1, f: 1, w: {0: 2}}\r\n")
    project.write(
        "barca.toml", 'params_file = "p.yml"\n[params.t]\nd = 2\ne = 2\n[env.prod.params]\nt.e = 2030-01-02\n'
    )
    project.pipeline("@asset\ndef t():\n    return repr(param('t', {'c': 5, 'z': 0}))")
    value = project.get("t", "--env", "prod", "--set", "t.f=[1]", "--set", "t.a=1.10").value
    expected = {"c": None, "z": 0, "a": "1.10", "b": 10, "d": 2, "e": "DATE", "f": [1], "w": {0: 2}}
    assert value == repr(expected).replace("'DATE'", "datetime.date(2030, 1, 2)")
    rows = {each["name"]: each for each in project.barca("params", "--env", "prod", "--set", "t.f=3").json["params"]}
    sources = ["p.yml", "[params]", "[env.prod.params]", "--set", "default"]
    assert [rows[f"t.{name}"]["source"] for name in "cdefz"] == sources
    assert (rows["t.d"]["value"], rows["t.d"]["nodes"], rows["base.a"]["nodes"]) == (2, ["p.py:t"], [])
    assert "[params]" in project.barca("params", "--pretty").stdout
    assert python(project, "print(barca.param('t.e'), barca.param('t.x', 7))") == "2 7"


def test_keys_come_from_a_parameter_and_a_new_one_runs_alone(project):
    project.write("barca.toml", "[params]\ndepths = [1, 2]\n")
    project.pipeline("""
        @asset(partitions={"depth": partitions(param("depths"))})
        def model(depth):
            return depth * param("scale", 1)
    """)
    assert project.get("model").steps == 2
    done = project.get("model", "--set", "depths=[2, 3]")
    assert (done.value, done.steps) == ({"depth=2": 2, "depth=3": 3}, 1)


def test_children_and_branches_see_the_value(project):
    project.pipeline("""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        def read(name):
            return param(name, 0)

        @asset
        def both():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return [pool.submit(read, "a").result(), *parallel_map(read, ["b"])]
    """)
    project.write("barca.toml", "[params]\na = 1\nb = 1\n")
    values = [project.get("both", *flags).value for flags in ((), ("--set", "a=2"), ("--set", "b=2"))]
    assert values == [[1, 1], [2, 1], [1, 2]]


def test_mistakes(training):
    assert "Did you mean 'train.lr'" in training.error("get", "--set", "train.rl=1")
    assert "Give a number" in training.error("get", "--set", "plot.dpi=high")
    assert "NAME=VALUE" in training.error("status", "--set", "plot.dpi")
    training.write("params.yaml", "")
    assert "train.epochs is not set" in training.error("get", "model", code=1)
    training.write("params.yaml", "a: 1\nb: [")
    assert "params.yaml" in training.error("get")
    (training.root / "params.yaml").unlink()
    assert "can't be read" in training.error("get")
    training.write("barca.toml", "[env.dev]\nlr = 1\n")
    assert "[env.NAME.params]" in training.error("get")


def test_the_python_api_takes_params(training):
    calls = "print([barca.get('model', params=each) for each in ({'train.lr': 1}, {'train': {'epochs': None}}, None)])"
    assert python(training, calls) == "[[1, 3], [0.1, None], [0.1, 3]]"


def test_an_experiment_pins_nothing_that_it_affects(project):
    project.pipeline("""
        @asset
        def data():
            return param("rows", 1)

        @sensor
        def source():
            return param("rows", 1)

        @asset(freshness=Manual, inputs={"data": data})
        def model(data):
            return data

        @asset(freshness=Manual, inputs={"source": source})
        def observed(source):
            return source

        @asset(freshness=Manual)
        def apart():
            return 0
    """)
    assert project.get("--set", "rows=2").steps == 5
    project.replace("p.py", "return 0", "return 9")
    assert [project.get(name).value for name in ("model", "observed", "apart")] == [1, 1, 0]
    assert project.get("model", "--set", "rows=3").value == 1
    assert project.get("model", "--set", "rows=3", "--refresh", "model").value == 3
    assert project.get("model").value == 1


def test_an_experiment_does_not_run_an_external_step(project):
    project.pipeline("""
        import sqlite3

        @asset
        def rows():
            return param("rows", 1)

        @asset(inputs={"rows": rows})
        def loaded(rows):
            with sqlite3.connect("w.db") as db:
                db.execute("create table if not exists t (n)")
                db.execute("insert into t values (?)", [rows])
            return param("note", "")

        @asset
        def apart():
            return param("other", 0)
    """)
    project.get()
    before = (project.root / "w.db").read_bytes()
    for setting in ("rows=2", "note=x"):
        assert "external=False" in project.error("get", "--set", setting)
    assert (project.root / "w.db").read_bytes() == before
    assert project.get("--set", "other=1").ran == ["apart"]
    project.replace("p.py", '"rows": rows}', '"rows": rows}, external=False')
    assert project.get("loaded", "--set", "note=x").value == "x"


def test_an_experiment_writes_only_sinks_of_its_own(project):
    project.write("barca.toml", '[params]\nlake = "lake"\nn = 1\n')
    project.pipeline('@asset\n@sink("{lake}/n.json")\ndef n():\n    return param("n")')
    project.get()
    assert [each["kind"] for each in project.get("--set", "n=2").json["warnings"]] == ["sink_skipped"]
    project.get("--set", "n=3", "--set", "lake=trial")
    assert [json.loads(project.read(f"{folder}/n.json")) for folder in ("lake", "trial")] == [1, 3]
    assert "barca's own" in project.error("get", "--set", "lake=.barca")
    project.replace("p.py", "{lake}", "{lakes}")
    assert "Did you mean 'lake'" in project.error("get")


def test_a_remote_serves_the_result_for_the_same_values(new_project, tmp_path):
    first, second = new_project("first"), new_project("second")
    for each in (first, second):
        each.env["BARCA_REMOTE_URI"] = str(tmp_path / "remote")
        each.pipeline("@asset\ndef n():\n    return param('n', 1)")
    first.get("--set", "n=2")
    assert [(done.value, done.steps) for done in (second.get(), second.get("--set", "n=2"))] == [(1, 1), (2, 0)]


def test_versions_show_their_parameters_and_accept_takes_a_new_value(project):
    project.pipeline("@asset\ndef a():\n    return param('lr', 0.1) + min(param('cap', float('inf')), 0)")
    project.get()
    run_id = project.get("--set", "lr=0.2").json["run_id"]
    versions = [(each["params"], each["current"]) for each in project.barca("versions", "a").json["versions"]]
    assert versions == [({"cap": "Infinity", "lr": 0.2}, False), ({"cap": "Infinity", "lr": 0.1}, True)]
    assert project.barca("diff", "a", run_id).json["causes"] == ["lr 0.2 → 0.1"]
    assert "lr = 0.2" in project.barca("why", "a", "--at", run_id, "--pretty").stdout
    project.write("barca.toml", "[params]\nlr = 0.3\n")
    project.barca("accept", "a")
    assert (project.get("a").value, project.get("a", "--set", "lr=0.4").value) == (0.1, 0.4)


def test_a_reason_starts_from_the_current_value_and_not_from_an_experiment(project):
    project.write("barca.toml", "[params]\nlr = 1")
    project.pipeline("@asset\ndef model():\n    return param('lr')")
    project.get("model")
    project.get("model", "--set", "lr=7")
    assert project.barca("get", "--dry-run", "--set", "lr=3").by_name["model"]["detail"] == "lr 1 → 3"
    project.write("barca.toml", "[params]\nlr = 2")
    assert project.barca("status").by_name["model"]["cache"]["detail"] == "lr 1 → 2"
