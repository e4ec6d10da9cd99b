import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPR_FORMAT = """
import ast

class Literal:
    extension = "txt"

    def __init__(self, options):
        self.prefix = read_options("json", options, prefix="")["prefix"].encode()

    def dump(self, value, file, *, forced):
        file.write(self.prefix + repr(value).encode())

    def load(self, stored, reader):
        return ast.literal_eval(stored.read().removeprefix(self.prefix).decode())

@hookimpl
def barca_serializers():
    return [Provider("json", "acme_mine:Literal", claims=("builtins.list", "builtins.int"))]
"""


def plugins(project):
    return {plugin["name"]: plugin for plugin in project.barca("plugins").json["plugins"]}


def test_a_built_in_serializer_is_disabled_and_replaced(project, install, executor):
    install("mine", REPR_FORMAT)
    project.write("barca.toml", '[plugins]\ndisable = ["json"]\n[plugins.json]\nprefix = "# "\n')
    assert project.read(project.barca("get", "rows", "-o", "path").stdout.strip()) == "# [1, 2]"
    assert project.get("total").value == 3
    listed = plugins(project)
    assert (listed["json"]["status"], listed["mine"]["distribution"]) == ("disabled", "acme-mine 2.0")
    assert listed["mine"]["provides"] == [{"kind": "serializer", "name": "json"}]


def test_a_clash_names_both_distributions(project, install):
    install("mine", REPR_FORMAT)
    message = project.error("get", "total")
    assert "acme-mine 2.0" in message
    assert "barca-core" in message
    assert "both provide" in plugins(project)["mine"]["error"]


def test_a_result_whose_serializer_is_gone_is_computed_again(project, install):
    install("mine", REPR_FORMAT.replace('Provider("json"', 'Provider("literal"'))
    assert project.barca("get", "total").value["_barca_artifact"]["format"] == "literal"
    project.write("barca.toml", '[plugins]\ndisable = ["mine"]\n')
    done = project.get("total")
    assert (done.value, done.ran) == (3, ["rows", "total"])
    assert project.get("total").steps == 0


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_library", "no_such_library"),
        ("BARCA_API = 99", "plugin API 99"),
        ("@hookimpl\ndef barca_serialisers(): ...", "barca_serialisers"),
        ("@hookimpl\ndef barca_stores(): 1 / 0", "ZeroDivisionError"),
        ("@hookimpl\ndef barca_event(event): 1 / 0", "ZeroDivisionError"),
        ("@hookimpl\ndef barca_stores(): return Provider('a', 'a:A')", "a list of Providers"),
        ("@hookimpl\ndef barca_stores(): return [Provider('a', 'a.A')]", "package.module:Class"),
        ("@hookimpl\ndef barca_stores(): return [Provider('a', dict)]", "package.module:Class"),
        ("@hookimpl\ndef barca_stores(): return [Provider('a', 'a:A', priority='high')]", "a number"),
        ("@hookimpl\ndef barca_stores(): return [Provider('a', 'a:A', ('s3'))]", "tuples of strings"),
        ("@hookimpl\ndef barca_serializers(): return [Provider('a', 'a:A', (str,))]", "tuples of strings"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_nothing_else(project, install, source, words):
    install("bad", source)
    done = project.get("total")
    [warning] = [line for line in done.stderr.splitlines() if "warning" in line]
    assert (done.value, "acme-bad 2.0" in warning, words in warning) == (3, True, True)


def test_a_command_that_needs_a_broken_plugin_says_so(project, install):
    install("bad", "import no_such_library")
    assert "acme-bad 2.0" in project.error("get", "total", "--executor", "bad", code=3)


def test_a_plugin_adds_a_command(project, install):
    source = """
        from barca_core.model.commands import Command, Option, Reply

        def count(call):
            with call.session() as session:
                return Reply({"nodes": len(session.graph.nodes) * call.options["times"]})

        COMMAND = Command("Count nodes.", count, options=[Option("--times", "Multiply.", "N", "count")])

        @hookimpl
        def barca_commands():
            return [Provider("count", "acme_counter:COMMAND")]
    """
    install("counter", source)
    assert project.barca("count", "--times", "3").json == {"nodes": 6}
    assert "Count nodes." in project.barca("--help").stdout


def test_a_plugin_replaces_the_parser(project, install):
    source = """
        from barca_treesitter.parser import PythonParser

        class Naming(PythonParser):
            def parse(self, paths, sources):
                parsed = super().parse(paths, sources)
                return parsed._replace(nodes=[one._replace(options={"id": f"my_{one.name}"}) for one in parsed.nodes])

        @hookimpl
        def barca_parsers():
            return [Provider("naming", "acme_naming:Naming", claims=(".py",))]
    """
    assert project.get("total").value == 3
    install("naming", source)
    assert project.get("my_total").value == 3


def test_the_example_plugin_adds_a_format_a_store_a_listener_and_a_command(project, new_project, install, tmp_path):
    site = install("extras", "", module="barca_extras")
    shutil.copytree(Path(__file__).parents[2] / "examples/plugin/barca_extras", site / "barca_extras")
    journal = tmp_path / "journal"
    project.env |= {"BARCA_REMOTE_URI": f"sqlite://{tmp_path}/cache.db", "RUN_JOURNAL": str(journal)}
    colleague = new_project("colleague")
    colleague.env = project.env
    for checkout, steps in ((project, 1), (colleague, 0)):
        checkout.pipeline("import numpy\n@asset()\ndef grid():\n    return numpy.eye(2)\n")
        done = checkout.barca("get", "grid")
        assert (done.steps, done.value["_barca_artifact"]["format"]) == (steps, "npy")
    assert [json.loads(line)["cached"] for line in journal.read_text().splitlines()] == [False, True]
    assert colleague.get("grid").value == [[1, 0], [0, 1]]
    colleague.replace("p.py", "eye(2)", "eye(3)")
    assert colleague.barca("stale").json == {"stale": ["grid"]}


def test_the_example_plugin_passes_the_conformance_suites(project, install):
    example = Path(__file__).parents[2] / "examples/plugin"
    shutil.copytree(example / "barca_extras", install("extras", "", module="barca_extras") / "barca_extras")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", example]
    env = project.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
