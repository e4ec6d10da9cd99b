import pytest

from barca_core.model.errors import UsageError
from barca_core.testing.parsers import ParserSuite
from barca_treesitter.parser import PythonParser

STEP = "@asset(name='given')  # why\n# more\n@other\nasync def f(): pass\n"


class TestPythonParser(ParserSuite):
    parser = PythonParser
    path = "p.py"
    source = "from barca import asset\n@asset(retries=2)\ndef total():\n    return 'a'\n"
    same_meaning = 'from barca import asset\n\n@asset\ndef total():  # why\n    return "a"\n'
    other_meaning = source.replace("'a'", "'b'")
    mistaken = "from barca import asset\n@asset\ndef total(:\n"
    mistaken_line = 3


@pytest.mark.parametrize(
    "above", ["", "a = *[1], 2\n", "def g():\n    return (a +\nb)\n", "x = '''\n@asset\ndef g(): pass'''\n"]
)
def test_a_node_is_found_whatever_stands_above_it(project, above):
    project.write("p.py", f"from barca import asset\n{above}{STEP}")
    assert [node["id"] for node in project.barca("list").json["nodes"]] == ["given"]


@pytest.mark.parametrize("target", ["f", "given"])
def test_a_node_in_a_file_with_a_syntax_error_is_blocked_and_not_unknown(project, target):
    project.write("p.py", f"from barca import asset\ndef g(:\n\n{STEP}")
    assert "p.py:2: syntax error" in project.barca("get", target, code=2).stderr


def test_a_broken_file_that_only_talks_about_barca_stops_nothing(project):
    old = '"""Ported from barca.\n@asset\n"""\n# import barca\nprint "old"\n'
    project.write("old.py", old)
    project.write("p.py", "from barca import asset\n@asset\ndef a(): return 1")
    assert project.barca("get").json["warnings"] == []


def test_an_unknown_option_is_refused():
    with pytest.raises(UsageError, match="takes no settings"):
        PythonParser({"fast": True})
