import io
import json
import mmap
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from storing import Box

from barca_core.model.digests import digest
from barca_core.values import archives
from barca_core.values.archive_writer import stage_archive

MODEL = """
    RATE = 1

    @asset
    def model():
        os.system(f"cd '{output_dir()}' && mkdir -p empty deep && echo {RATE} > 'deep/wéights' && ln -s deep link")
        return output_dir()

    @asset(inputs={"folder": model})
    def score(folder):
        return [(folder / "link/wéights").read_text().strip(), sorted(os.listdir(folder))]
"""
SCORE = ["1", ["deep", "empty", "link"]]


def copies(project):
    return [path for path in (project.root / ".barca/files").glob("*") if path.is_dir()]


def test_files_are_served_again_on_going_back(project, executor):
    project.pipeline(MODEL)
    assert project.get("score").value == SCORE
    project.replace("p.py", "RATE = 1", "RATE = 2")
    assert project.get("score").value[0] == "2"
    project.replace("p.py", "RATE = 2", "RATE = 1")
    project.replace("p.py", ".strip()", ".rstrip()")
    done = project.get("score")
    assert (done.value, done.ran) == (SCORE, ["score"])
    assert project.get("score").steps == 0


def test_files_reach_another_checkout_through_the_remote(project, new_project, tmp_path):
    other, remote = new_project("other"), {"BARCA_REMOTE_URI": str(tmp_path / "remote")}
    for each in (project, other):
        each.pipeline(MODEL)
    project.barca("get", "model", env=remote)
    done = other.get("score", env=remote)
    assert (done.value, done.ran) == (SCORE, ["score"])


def test_paths_keep_their_types_and_places_and_can_be_handed_on(project):
    project.pipeline("""
        @asset
        def made():
            (file := output_dir() / "a.txt").write_text("text")
            return {"both": (file, [str(file)]), file: f"saved to {file}", "other": Path("elsewhere")}

        @asset(inputs={"made": made})
        def passed(made):
            return made
    """)
    script = """if True:
        import barca, pathlib
        value = barca.get("passed")
        path, [text] = value["both"]
        assert (path.read_text(), text, value[path]) == ("text", str(path), f"saved to {path}")
        assert value["other"] == pathlib.Path("elsewhere")
    """
    project.barca("get", "passed")
    for path in (project.root / ".barca/artifacts/p.py--made").iterdir():
        path.unlink()
    project.barca("gc")
    subprocess.run([sys.executable, "-c", script], cwd=project.root, env=project.env, check=True)


def test_a_consumer_that_alters_its_copy_harms_no_other(project):
    project.pipeline(
        MODEL
        + """
    @asset(partitions={"k": partitions([1, 2, 3, 4])}, inputs={"folder": model})
    def a(k, folder):
        with open(folder / "deep/wéights", "r+") as file:
            found = file.read(1)
            file.seek(0)
            file.write(str(k + 1))
        time.sleep(0.1)
        return [found, (folder / "deep/wéights").read_text()[0]]
    """
    )
    assert list(project.get("a", "-j", "2").value.values()) == [["1", str(k)] for k in (2, 3, 4, 5)]
    assert Path(project.get("model").value, "deep/wéights").read_text() == "1\n"
    assert len(copies(project)) == 1


def test_a_damaged_archive_is_computed_again_and_an_evicted_one_loses_its_copy(project):
    project.pipeline(MODEL)
    archive = project.root / project.barca("get", "model", "-o", "path").stdout.strip()
    archive.write_bytes(archive.read_bytes().replace(b"1\n", b"7\n"))
    assert project.get("score").value == SCORE
    assert len(copies(project)) == 1
    project.barca("gc", "--max-size", "1")
    assert copies(project) == []


def test_copies_count_toward_the_limit_and_go_before_a_current_result(project):
    project.pipeline("""
        @asset(freshness=Manual)
        def model():
            (output_dir() / "weights").write_bytes(bytes(100_000))
            return output_dir()

        @asset(inputs={"folder": model})
        def score(folder):
            return len(os.listdir(folder))

        @asset
        def other():
            return 1
    """)
    limit = {"BARCA_CACHE_MAX_SIZE": "150kB"}
    assert Path(project.get("model", env=limit).value, "weights").exists()
    project.get("score", env=limit)
    report = project.barca("gc", "--max-size", "150kB", "--dry-run").json
    assert report["size_bytes"] > 200_000 > report["after_bytes"]
    assert (report["evicted_files"], len(copies(project))) == (1, 1)
    project.get("other", env=limit)
    assert list((project.root / ".barca/files").iterdir()) == []
    assert project.get("score", "--refresh", "score").ran == ["score"]


@pytest.mark.parametrize("held_by", ["nothing", "a descriptor", "a mapping", "a hard link", "a link"])
def test_storing_a_large_file_harms_nothing_that_holds_it(tmp_path, held_by):
    (folder := tmp_path / "output/files").mkdir(parents=True)
    names = ["a", "large", "x" * 89, "y" * 120, "é"]
    for name in names:
        (folder / name).write_bytes(b"small")
    (large := folder / "large").write_bytes(content := os.urandom((17 << 20) + 1))
    large.chmod(0o700)
    with ExitStack() as stack:
        if held_by == "a descriptor":
            read = stack.enter_context(large.open("rb")).read
        elif held_by == "a mapping":
            with large.open("rb") as file:
                read = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)).read
        elif held_by != "nothing":
            read = (outside := large.rename(tmp_path / "outside")).read_bytes
            (large.hardlink_to if held_by == "a hard link" else large.symlink_to)(outside)
        artifact_io = Box(tmp_path)
        staged = stage_archive(artifact_io, artifact_io.stage(1), {"files": str(folder)})
        assert held_by == "nothing" or read() == content

    expected = io.BytesIO()
    with tarfile.TarFile(fileobj=expected, mode="w") as archive:
        files = {f"files/{name}": content if name == "large" else b"small" for name in names}
        for name, data in {"value.json": b"1", "files": None, **files}.items():
            member = tarfile.TarInfo(name)
            member.type, member.size = (tarfile.REGTYPE, len(data)) if data else (tarfile.DIRTYPE, 0)
            member.mode = 0o755 if data in (None, content) else 0o644
            archive.addfile(member, io.BytesIO(data))
    with staged.open() as file:
        assert digest(file.read()) == staged.digest == digest(expected.getvalue())
    assert staged.size == expected.tell()


def test_what_a_link_points_to_counts_as_read(project):
    project.write("file.txt", "old")
    project.write("folder/one.txt", "old")
    project.pipeline("""
        @asset
        def bundle():
            (output_dir() / "own").write_text("own")
            (output_dir() / "again").symlink_to("own")
            for name in ("file.txt", "folder"):
                (output_dir() / name).symlink_to(os.path.abspath(name))
            return output_dir()

        @asset(inputs={"bundle": bundle})
        def texts(bundle):
            return [path.read_text().strip() for path in bundle.rglob("*.txt")]
    """)
    assert (project.get("texts").value, project.get("texts").steps) == (["old", "old"], 0)
    for count, name in enumerate(["file.txt", "folder/one.txt", "folder/.two.txt"], 1):
        project.write(name, "new")
        assert project.get("texts").value.count("new") == count


def test_a_large_program_is_stored_while_it_runs(tmp_path):
    (folder := tmp_path / "output" / "files").mkdir(parents=True)
    os.truncate(program := shutil.copy(shutil.which("sleep"), folder), 17 << 20)
    with subprocess.Popen([program, "60"]) as process:
        try:
            artifact_io = Box(tmp_path)
            assert stage_archive(artifact_io, artifact_io.stage(1), {"files": str(folder)}).size > 17 << 20
        finally:
            process.kill()


def test_a_file_that_holds_the_roots_path_is_not_served_to_another_checkout(project, new_project, tmp_path):
    remote = {"BARCA_REMOTE_URI": str(tmp_path / "remote")}
    for each in (project, new_project("other")):
        each.pipeline("""
            @asset
            def model():
                # It lies across two of the pieces in which the file is read.
                (output_dir() / "config").write_bytes(bytes((2 << 20) - 5) + os.getcwdb())
                return output_dir()
        """)
        assert each.get("model", env=remote).ran == ["model"]


def test_cutoff_compares_the_files(project):
    project.pipeline(MODEL.replace("@asset\n", "@asset(cutoff=True)\n"))
    project.get("score")
    assert project.get("score", "--refresh", "model").ran == ["model"]
    project.replace("p.py", "RATE = 1", "RATE = 2")
    assert project.get("score").ran == ["model", "score"]


@pytest.mark.parametrize(
    ("keywords", "body", "words"),
    [
        ("", "__import__('types').SimpleNamespace(path=output_dir())", "inside an object or a table"),
        ("", "__import__('pandas').DataFrame({'path': [str(output_dir())]})", "inside an object or a table"),
        ("", "(output_dir() / 'loop').symlink_to('.')", "'loop' in output_dir() is no file"),
        ("partitions={'k': partitions([1])}, batch=2", "output_dir()", "can't be used with batch="),
    ],
)
def test_what_can_not_be_stored_fails_the_step(project, keywords, body, words):
    project.pipeline(f"@asset({keywords})\ndef a(k=None):\n    return {body}")
    assert words in project.error("get", "a", code=1)


@pytest.mark.parametrize(
    ("name", "kind"), [("../out", tarfile.REGTYPE), ("/out", tarfile.REGTYPE), ("in", tarfile.SYMTYPE)]
)
def test_an_archive_makes_nothing_but_files_inside_its_folder(tmp_path, name, kind):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        member = tarfile.TarInfo(name)
        member.type = kind
        archive.addfile(member, io.BytesIO())
    with pytest.raises(ValueError, match="it holds"):
        archives.unpack(str(tmp_path / "a.tar"), str(tmp_path / "in"))


TRAINING = """
    @asset
    def model():
        state = checkpoint_dir() / "epochs.json"
        import json
        epochs = json.loads(state.read_text()) if state.exists() else [os.popen("cat data").read()]
        state.write_text(json.dumps([*epochs, len(epochs)]))
        if len(epochs) == 1:
            time.sleep(0.6)
            Path(checkpoint_dir(), "../../../halfway").touch()
            time.sleep(60)
        assert len(epochs) == 3
        return epochs
"""


def killed(project):
    running = project.start("get", "model")
    project.wait_until(".barca/halfway")
    running.kill()
    project.finish(running)
    (project.root / ".barca/halfway").unlink()


def test_a_checkpoint_outlasts_a_kill_and_a_failure_and_its_reads_count(project):
    project.pipeline(TRAINING)
    project.write("data", "old")
    killed(project)
    project.write("data", "new")
    killed(project)
    project.get("model", code=1)
    assert project.get("model").value == ["new", 1, 2]
    assert list((project.root / ".barca/checkpoints").iterdir()) == []
    assert project.get("model").steps == 0
    project.write("data", "newer")
    assert project.barca("status").by_name["model"]["cache"]["detail"] == "data changed"


def test_an_edit_and_gc_each_leave_no_checkpoint_to_resume(project):
    project.pipeline("""
        @asset
        def a():
            (checkpoint_dir() / str(time.time_ns())).touch()
            raise ValueError(len(os.listdir(checkpoint_dir())))
    """)

    def found():
        return json.loads(project.get("a", code=1).stdout)["error"]

    assert [found(), found()] == ["ValueError: 1", "ValueError: 2"]
    project.barca("gc")
    assert found() == "ValueError: 1"
    project.replace("p.py", "ValueError", "KeyError")
    assert found() == "KeyError: 1"


def test_a_path_into_the_checkpoints_still_leads_to_its_file(project):
    project.pipeline("""
        @asset
        def model():
            best = checkpoint_dir() / "epoch-2"
            best.write_text("weights")
            return {"best": str(best)}

        @asset(inputs={"model": model})
        def score(model):
            return Path(model["best"]).read_text()
    """)
    assert project.get("score").value == "weights"
    assert not list(project.root.glob(".barca/checkpoints/*"))
