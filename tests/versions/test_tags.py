"""`barca tag`, and inputs that are `tagged(...)`."""

import pytest

PIPELINE = """
    class Model:
        def __init__(self, weight):
            self.weight, self.padding = weight, os.urandom(200_000)

    @asset
    def data():
        return int(Path("data.txt").read_text())

    @asset(inputs={"data": data})
    def model(data):
        return Model(data)

    @asset
    def noise():
        return os.urandom(8).hex()

    @asset(inputs={"model": tagged(model, "production")})
    def scores(model):
        return model.weight * 10
"""


def trained(project):
    project.pipeline(PIPELINE)
    project.write("data.txt", "1")
    return project


def test_a_consumer_follows_the_tag_and_runs_nothing_above_it(project, executor):
    assert "barca tag model production" in trained(project).error("get", "scores")
    assert "Ctrl-C" not in project.barca("get", "--pretty", code=2).stderr
    assert not list(project.root.glob(".barca/artifacts/*"))
    first = project.barca("get", "model").json["run_id"]
    project.barca("tag", "model", "production")
    project.write("data.txt", "2")
    done = project.get("scores")
    assert (done.value, done.ran) == (10, ["scores"])
    project.barca("get", "model")
    assert project.get("scores").steps == 0
    assert project.barca("tag", "model", "production").json["moved"]
    assert project.barca("status", "scores").by_name["scores"]["cache"]["detail"] == "input model changed"
    assert project.get("scores").value == 20
    project.barca("tag", "model", "production", "--at", first)
    done = project.get("scores")
    assert (done.value, done.steps) == (10, 0)
    assert [each["tags"] for each in project.barca("versions", "model").json["versions"]] == [[], ["production"]]
    project.barca("tag", "model", "production", "--delete")
    assert "has no tag 'production'" in project.error("get", "scores")
    assert project.barca("status").by_name["scores"]["cache"]["state"] == "unknown"


def test_a_tagged_result_outlasts_a_refresh_the_size_limit_and_a_move(project):
    kept = trained(project).get("noise").value
    project.barca("tag", "noise", "v1.0")
    assert project.get("noise", "--refresh", "noise").value != kept
    (project.root / "p.py").rename(project.root / "q.py")
    project.get("noise")
    project.write("barca.toml", '[cache]\nmax_size = "1B"')
    project.barca("gc")
    assert project.get("noise", "--at", "v1.0").value == kept
    project.barca("tag", "noise", "v1.0", "--delete")
    project.barca("gc")
    assert list(project.root.glob(".barca/**/artifacts/*/*")) == []


def test_tags_and_versions_follow_a_move_before_any_run_stores_it(project):
    project.pipeline("""
        @asset
        def model():
            return param("n", 1)

        @asset(inputs={"model": tagged(model, "production")})
        def scores(model):
            return model * 10
    """)
    runs = [project.barca("get", "model", "--set", f"n={n}").json["run_id"] for n in (2, 2, 3)]
    project.barca("tag", "model", "production", "--at", runs[2])
    (project.root / "p.py").rename(project.root / "q.py")
    assert len(project.barca("versions", "model").json["versions"]) == 2
    assert project.get("scores").value == 30
    (project.root / "q.py").rename(project.root / "r.py")
    assert project.barca("tag", "model", "production", "--at", runs[1]).json["moved"]
    (project.root / "r.py").rename(project.root / "q.py")
    assert project.get("scores").value == 20


def test_a_version_whose_tagged_copy_is_lost_can_be_tagged_again(project):
    run = trained(project).barca("get", "model").json["run_id"]
    project.barca("tag", "model", "production")
    (project.root / project.barca("get", "model", "--at", "production").value["_barca_artifact"]["path"]).unlink()
    assert "can't be used" in project.error("get", "scores", code=3)
    project.barca("tag", "model", "production", "--at", run)
    assert project.get("scores").value == 10


def test_one_key_of_a_sweep_can_be_promoted(project):
    project.pipeline("""
        @asset(partitions={"depth": partitions([1, 2])})
        def model(depth):
            return depth

        @asset(inputs={"best": tagged(model, "best")})
        def scores(best):
            return best
    """)
    project.get("model")
    assert project.barca("tag", "model", "best").json["warnings"][0]["kind"] == "several_keys"
    assert "names 2 keys" in project.error("get", "scores")
    project.barca("tag", "model", "best", "--partition", "depth=2")
    assert project.get("scores").value == 2


@pytest.mark.parametrize("name", ["1st", "a b", "a/b", ""])
def test_a_bad_name_is_refused(project, name):
    assert "can't be the name of a tag" in trained(project).error("tag", "noise", name)


def test_tags_are_shared_through_the_remote_and_survive_its_gc(new_project, tmp_path):
    one, two, three = (trained(new_project(name)) for name in ("one", "two", "three"))
    for each in (one, two, three):
        each.write("barca.toml", f'[remote]\nuri = "{tmp_path}/remote"')
    for weight in (3, 4):
        one.write("data.txt", str(weight))
        one.barca("get", "model")
        assert one.barca("tag", "model", "production").json["shared"]
        assert two.barca("get", "scores", "--dry-run").json["summary"]["will_run"] == 1
        assert two.get("scores").value == weight * 10
    one.barca("remote", "gc", "--older-than", "0s")
    three.replace("p.py", "* 10", "* 100")
    assert three.get("scores").value == 400
    assert three.barca("versions", "model").json["versions"][0]["tags"] == ["production"]
    two.barca("tag", "model", "production", "--delete")
    assert "has no tag" in one.error("get", "scores")
