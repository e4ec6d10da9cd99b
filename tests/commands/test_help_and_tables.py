import sys
from contextlib import suppress

import pytest

from barca_core.cli.grids import draw
from barca_core.cli.main import run
from barca_core.host.plugins import Host
from barca_core.model.commands import Grid


@pytest.mark.parametrize("command", Host((), {}).registry.names("command"))
def test_help_has_a_clean_usage_line_and_ends_with_examples(command, capsys):
    with suppress(SystemExit):
        run([command, "--help"])
    paragraphs = capsys.readouterr().out.strip().split("\n\n")
    assert paragraphs[0].endswith("[OPTIONS]")
    assert paragraphs[-1].lstrip().startswith("Examples:") and f"barca {command}" in paragraphs[-1]


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("get t", ["total"]),
        ("run t", ["tell"]),
        ("status total,t", ["total,tell", "total,total"]),
        ("get total --refresh to", ["total"]),
        ("get total t", []),
        ("versions t", ["total"]),
        ("diff t", ["total"]),
        ("docs debu", ["debugging"]),
    ],
)
def test_completion_offers_what_fits_there(project, line, offers):
    project.pipeline("@asset\ndef total(): return 1\n@task\ndef tell(): pass")
    env = {"_BARCA_COMPLETE": "complete_bash", "COMP_WORDS": f"barca {line}", "COMP_CWORD": str(len(line.split()))}
    assert project.barca(env=env).stdout.split() == offers


def on_a_terminal(monkeypatch, grid):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    return draw(grid).splitlines()


def test_a_wide_table_wraps_prose_and_keeps_names_whole(monkeypatch):
    name = "pipelines/finance/quarterly_reports.py:revenue_by_region"
    lines = on_a_terminal(monkeypatch, Grid(("NODE", "WHY"), [(name, "some word " * 9)]))
    assert max(map(len, lines)) <= 80 and name in lines[1] and " ".join(lines).count("word") == 9


def test_a_table_with_too_many_columns_becomes_records(monkeypatch):
    lines = on_a_terminal(monkeypatch, Grid([f"column_{n}" for n in range(20)], [range(20)]))
    assert [line.split() for line in lines] == [[f"column_{n}", str(n)] for n in range(20)]


def test_wide_letters_line_up_and_control_codes_are_spelled_out():
    assert draw(Grid(("a", "b"), [("東京", 1), ("\x1b", 2)])).splitlines() == ["a     b", "東京  1", "\\x1b  2"]
