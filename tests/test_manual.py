"""Runs the manual's examples, each page in a project of its own.

A block whose first line is a comment naming a file is written to that file. Each `$ ` line of a console block is run,
and must exit 0, or N if it ends in `# exit N`. What is shown below it may be any lines of its standard error, and all
or none of its standard output.
"""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Ids, durations, times and Python's version.
VARYING = re.compile(
    r"\b[0-9a-f]{8,32}\b|<run hash>|\b[\d.]+m?s\b|\d{4}-\d\d-\d\d[ T]\d\d:\d\d:[\d.]+|(?<=Python )3\.\d+"
)
LIBRARIES = {"recipe-dbt": "dbt", "recipe-training": "sklearn"}
# The topics that people know from other guides to barca.
NAMED = "assets big-inputs cache discovery partitions remote server-mode sql status tasks types"


def comparable(text):
    return " ".join(VARYING.sub("?", text).split())


def run_command(line, shown, project):
    path = os.pathsep.join((os.path.dirname(sys.executable), project.env["PATH"]))
    options = {"cwd": project.root, "env": {**project.env, "PATH": path, "BARCA_OUTPUT": "pretty"}, "timeout": 120}
    done = subprocess.run(["bash", "-c", line], input="", capture_output=True, text=True, check=False, **options)
    expected = re.search(r"# exit (\d+)$", line)
    said = f"$ {line}\n{done.stderr}{done.stdout}"
    assert done.returncode == int(expected[1] if expected else 0), said
    errors = set(map(comparable, done.stderr.splitlines()))
    if rest := comparable("\n".join(each for each in shown.splitlines() if comparable(each) not in errors)):
        assert rest == comparable(done.stdout), said


def run_examples(page, project, *, compare):
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                run_command(line, shown if compare else "", project)
        elif file := re.match(r"(?:#|--) (\w[\w./-]*\.\w+)\n", text):
            project.write(file[1], text)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "README.md"], ids=lambda page: page.stem)
def test_the_examples_print_what_is_shown(page, project):
    if page.stem in LIBRARIES and not find_spec(LIBRARIES[page.stem]):
        pytest.skip("`make field` has this page's library")
    run_examples(page, project, compare=True)


def test_every_page_has_a_title_and_a_summary(project):
    topics = project.barca("docs", "--all", "--json").json["topics"]
    assert [topic["name"] for topic in topics] == sorted(page.stem for page in PAGES)
    for topic in topics:
        assert topic["content"].startswith("# ") and topic["summary"].endswith("."), topic["name"]


def test_every_page_that_is_linked_or_named_exists():
    wanted = set(NAMED.split())
    for page in PAGES:
        wanted.update(re.findall(r"\]\(([\w-]+)\.md[#)]", page.read_text(encoding="utf-8")))
    code = [path for folder in ("barca", "barca_core", "plugins") for path in (ROOT / folder).rglob("*.py")]
    for path in (*PAGES, ROOT / "README.md", *code):
        wanted.update(re.findall(r"`barca docs ([a-z][a-z-]*)`", path.read_text(encoding="utf-8")))
    assert wanted - {page.stem for page in PAGES} == set()


def test_a_topic_is_markdown_even_when_piped_and_whatever_the_settings(project):
    project.write("barca.toml", "not toml")
    assert project.barca("docs", "sql").stdout == (ROOT / "docs/sql.md").read_text(encoding="utf-8")
    assert "Did you mean 'status'" in project.error("docs", "stauts")
    assert "debugging" in project.error("docs", "PYTHONBREAKPOINT")
