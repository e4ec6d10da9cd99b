"""Sinks of an asset that returns a path into its `output_dir()`."""

import json
import os

import pytest

MODEL = """
    @asset(OPTIONS)
    @sink(SINK)
    def model(size="big"):
        (output_dir() / "bin").mkdir()
        (output_dir() / "bin/run").write_text(size)
        (output_dir() / "bin/run").chmod(0o755)
        (output_dir() / os.environ["NAME"]).write_text("weights")
        return RESULT
"""


def model(project, sink, result, options=""):
    project.env["NAME"] = "é [1].pt"
    project.pipeline(MODEL.replace("SINK", repr(sink)).replace("RESULT", result).replace("OPTIONS", options))


def files(project):
    out = project.root / "out"
    return sorted(str(path.relative_to(out)) for path in out.rglob("*") if path.is_file())


@pytest.mark.parametrize("scheme", ["", "local://"])
def test_a_folder_is_replaced_and_repaired_but_never_loses_anothers_file(project, scheme):
    model(project, f"{scheme}{project.root}/out/", "output_dir()")
    project.get()
    assert files(project) == ["_barca_sink.json", "bin/run", "é [1].pt"]
    assert scheme or os.access(project.root / "out/bin/run", os.X_OK)
    project.get(env={"NAME": "second"})
    assert files(project) == ["_barca_sink.json", "bin/run", "second"]
    (project.root / "out/bin/run").unlink()
    assert (project.get().steps, files(project)) == (0, ["_barca_sink.json", "bin/run", "é [1].pt"])
    project.write("out/notes.txt", "mine")
    assert "'notes.txt', which barca did not write" in project.error("get", code=1)
    assert project.read("out/notes.txt") == "mine"


def test_each_key_has_its_own_folder_until_it_is_removed(project):
    model(project, "out/", "str(output_dir() / 'bin')", "partitions={'size': partitions(['s', 'm', 'l'])}")
    project.get()
    assert [project.read(f"out/size={size}/run") for size in "sml"] == list("sml")
    project.replace("p.py", "'s', 'm', ", "")
    assert [warning["kind"] for warning in project.get().json["warnings"]] == ["sink_kept"]
    project.get("--sinks")
    assert files(project) == ["_barca_sink.json", "size=l/_barca_sink.json", "size=l/run"]


def test_a_file_is_copied_and_any_other_value_is_written_as_usual(project):
    model(project, "out/a.json", "output_dir() / 'bin/run'")
    project.get()
    assert project.read("out/a.json") == "big"
    model(project, "out/a.json", "{'score': 1, 'run': str(output_dir() / 'bin/run')}")
    project.get()
    assert project.read(json.loads(project.read("out/a.json"))["run"]) == "big"


@pytest.mark.parametrize(
    ("sink", "result", "message"),
    [
        ("out/a.bin", "output_dir()", "End the sink's path with /"),
        ("out/", "{'at': output_dir()}", "Return the folder itself"),
        ("out/a.bin", "output_dir() / 'absent'", "'absent', and wrote nothing there"),
    ],
)
def test_a_result_that_does_not_fit_its_sink_says_what_to_do(project, sink, result, message):
    model(project, sink, result)
    assert message in project.error("get", code=1)
