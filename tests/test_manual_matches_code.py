"""What the manual says of the source, and of its own pages, must be there."""

import re
from pathlib import Path

import pytest

from barca_core.host.hooks import EVENT_HOOK, PROVIDER_HOOKS
from barca_core.plugin.dependencies import DependencyKind
from barca_core.plugin.state import LibraryState
from barca_core.plugin.tracking import Tracking

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page.read_text(encoding="utf-8") for page in sorted((ROOT / "docs").glob("*.md"))}
SOURCES = [path for folder in ("barca", "barca_core", "plugins") for path in (ROOT / folder).rglob("*.py")]


def test_the_classes_and_files_that_the_architecture_names_exist():
    source = "\n".join(path.read_text(encoding="utf-8") for path in SOURCES)
    defined = set(re.findall(r"^(?:class )?(\w+)(?:[(:]| =)", source, re.MULTILINE))
    assert set(re.findall(r"`([A-Z][a-z]\w+)`", PAGES["architecture.md"])) - defined == set()
    files = [*SOURCES, *(ROOT / "tests").glob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", PAGES["architecture.md"])
    assert [name for name in named if not any(path.match(name) for path in files)] == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) - set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8"))) == set()


@pytest.mark.parametrize("hook", [*PROVIDER_HOOKS.values(), EVENT_HOOK])
def test_every_hook_has_a_page_a_suite_and_an_example(hook):
    [page] = re.findall(rf"`{hook}`[^|]* \| \[.*\]\((.*)\)", PAGES["plugins.md"])
    assert hook in PAGES[page]
    examples = "".join(path.read_text("utf-8") for path in (ROOT / "examples/plugin").rglob("*.py"))
    assert f"def {hook}(" in examples
    suites = set(re.findall(r"\b[A-Z]\w+Suite\b", PAGES[page]))
    assert suites and [suite for suite in suites if f"({suite}):" not in examples] == []


@pytest.mark.parametrize(
    ("interface", "page"),
    [(Tracking, "library-plugins.md"), (LibraryState, "library-plugins.md"), (DependencyKind, "dependency-plugins.md")],
)
def test_every_member_of_an_interface_is_on_its_page(interface, page):
    assert [name for name in vars(interface) if name[0] != "_" and not re.search(rf"[`.]{name}\b", PAGES[page])] == []
