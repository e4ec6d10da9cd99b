"""The pages of the manual."""

import os
from typing import Any

from barca_core.model.errors import NotFound, did_you_mean

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def topics() -> list[dict[str, Any]]:
    """A page's summary is its first paragraph after the title."""
    found = []
    for name in names():
        paragraphs = _read(name).split("\n\n")
        found.append({"name": name, "summary": " ".join("".join(paragraphs[1:2]).split())})
    return found


def page(topic: str) -> dict[str, Any]:
    """Links between pages are written `name.md`, so that spelling is a topic too."""
    name, known = topic.lower().removesuffix(".md").replace("_", "-"), names()
    if name not in known:
        mentions = sorted(((_read(each).lower().count(topic.lower()), each) for each in known), reverse=True)
        most = ", ".join(each for count, each in mentions[:3] if count)
        remedy = f"These pages mention it: {most}." if most else "`barca docs` lists the topics."
        near = did_you_mean(name, known)
        raise NotFound(f"The manual has no topic '{topic}'.", f"{near} {remedy}" if near else remedy)
    return {"name": name, "content": _read(name)}


def names() -> list[str]:
    return sorted(file.removesuffix(".md") for file in os.listdir(_folder()) if file.endswith(".md"))


def _folder() -> str:
    """A wheel holds a copy of docs/, and an editable install has the folder itself."""
    shipped = os.path.join(_PACKAGE, "manual")
    return shipped if os.path.isdir(shipped) else os.path.join(os.path.dirname(_PACKAGE), "docs")


def _read(name: str) -> str:
    with open(os.path.join(_folder(), f"{name}.md"), encoding="utf-8") as file:
        return file.read()
