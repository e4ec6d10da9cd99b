"""The wording of alerts."""

import os
import shlex
from typing import Literal, NamedTuple

from barca_core.plugin import Project

# Chat services refuse a message of more than about 2,000 characters.
_LONGEST_PARAGRAPH = 700
_LONGEST_TITLE = 200
News = Literal["failed", "paused", "recovered", "test"]


class Alert(NamedTuple):
    """One message, as plain text."""

    news: News
    title: str
    body: str


def compose(project: Project, subject: str, news: News, *paragraphs: str | None) -> Alert:
    title = _plain(f"{os.path.basename(project.root)} ({project.env}): {subject}", _LONGEST_TITLE)
    body = "\n\n".join(_plain(each, _LONGEST_PARAGRAPH) for each in paragraphs if each)
    return Alert(news, f"{' '.join(title.split())} {news}", body)


def rerun_advice(project: Project, command: str, target: str) -> str:
    words = ["barca", command, *([target] if target else [])]
    if project.env != "default" or project.chosen_env:
        words += ["--env", project.env]
    return f"To run it again:\n  {shlex.join(words)}"


def _plain(text: str, longest: int) -> str:
    """With its middle cut out if it is long, and with escapes for what can't be shown."""
    if len(text) > longest:
        text = f"{text[: longest // 2]} ... {text[-longest // 2 :]}"
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)
