"""Programs that follow version 0.1's manual work unchanged: its examples, and plugins for API 1."""

import json
import subprocess
import sys

import pytest
from test_manual import BLOCK, run_examples

PIPELINE = """
import numpy

@asset()
def grid():
    return numpy.eye(2)

@asset(inputs={"grid": grid})
def total(grid):
    return float(grid.sum())
"""


@pytest.fixture(scope="module")
def extras(released_source, install_from_source):
    return install_from_source(released_source / "examples/plugin", ["barca_extras"])


@pytest.mark.parametrize("initials", ["a-c", "d-o", "p-r", "s-z"])
def test_the_examples_of_its_manual_run(released_source, new_project, initials):
    for page in sorted(released_source.glob(f"docs/[{initials}]*.md")):
        run_examples(page, new_project(page.stem), compare=False)


def test_the_examples_of_its_readme_run(released_source, project):
    run_examples(released_source / "README.md", project, compare=False)


def test_its_example_plugin_passes_the_conformance_suites(released_source, extras, project):
    command = [sys.executable, "-m", "pytest", "-q", released_source / "examples/plugin"]
    env = project.env | {"PYTHONPATH": extras, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr


def test_its_example_plugin_adds_a_format_a_store_and_a_listener(extras, new_project, tmp_path):
    journal = tmp_path / "journal"
    env = {"PYTHONPATH": extras, "BARCA_REMOTE_URI": f"sqlite://{tmp_path}/cache.db", "RUN_JOURNAL": str(journal)}
    for name, steps in (("author", 1), ("colleague", 0)):
        checkout = new_project(name)
        checkout.pipeline(PIPELINE)
        done = checkout.barca("get", "grid", env=env)
        assert (done.steps, done.value["_barca_artifact"]["format"], done.json["warnings"]) == (steps, "npy", [])
    assert [json.loads(line)["cached"] for line in journal.read_text().splitlines()] == [False, True]
    assert checkout.get("total", env=env).value == 2


def test_its_command_executor_and_format_work_as_plugins(released_source, install_from_source, project, tmp_path):
    """Its built-in plugins used only the public API, so they stand for what other people have written."""
    (package := tmp_path / "source/theirs").mkdir(parents=True)
    [command] = [
        text for _, text in BLOCK.findall((released_source / "docs/plugins.md").read_text()) if "Reply" in text
    ]
    (package / "stale.py").write_text(command)
    for name, path in {
        "executor": "executors/barca_subprocess/executor.py",
        "store": "stores/barca_local/store.py",
        "format": "serializers/barca_pickle/serializer.py",
    }.items():
        (package / f"{name}.py").write_text((released_source / "plugins" / path).read_text())
    hooks = {
        "commands": '"stale", "theirs.stale:COMMAND"',
        "executors": '"theirs", "theirs.executor:SubprocessExecutor"',
        "stores": '"local", "theirs.store:LocalStore"',
        "serializers": '"pickle", "theirs.format:PickleSerializer", ("*",), -100',
    }
    (package / "__init__.py").write_text(
        "from barca_core.plugin import Provider, hookimpl\nBARCA_API = 1\n"
        + "".join(f"@hookimpl\ndef barca_{kind}():\n    return [Provider({given})]\n" for kind, given in hooks.items())
    )
    (package.parent / "pyproject.toml").write_text('[project]\nname = "theirs"\nentry-points.barca.theirs = "theirs"')
    project.env["PYTHONPATH"] = install_from_source(package.parent, ["theirs"])
    project.write("barca.toml", '[plugins]\ndisable = ["local", "pickle"]')
    project.pipeline(PIPELINE)
    assert project.get("total", "--executor", "theirs").value == 2
    project.replace("p.py", "grid.sum", "grid.max")
    assert project.barca("stale").json == {"stale": ["total"]}
