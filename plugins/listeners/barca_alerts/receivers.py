"""Sends a message to one URL, through Apprise."""

import re
from functools import cached_property
from typing import Any

from barca_alerts.messages import Alert
from barca_core.model.digests import digest_of
from barca_core.plugin import InfraError, Project, UsageError
from barca_core.plugin.credentials import read_dotenv

_TYPES = {"failed": "failure", "paused": "warning", "recovered": "success", "test": "info"}
# These render Markdown and mentions in what Apprise hands them as plain text. For the rest, Apprise escapes it.
_RENDER_MARKDOWN = ("Discord", "Guilded", "Mattermost", "Rocket.Chat", "Zulip")


class Receiver:
    """One of `[alerts] urls`. Messages call it by its place in that list, since the URL may hold a secret."""

    def __init__(self, url: str, number: int, project: Project) -> None:
        self.name = f"URL {number} of [alerts]"
        self.key = digest_of(url)[:16]
        self._url = url
        self._project = project

    @cached_property
    def service(self) -> Any:
        """Apprise's object for it. Raises if there can be none."""
        try:
            import apprise
        except ImportError:
            raise InfraError("Alerts need the library apprise.", "Run: pip install apprise") from None
        url = re.sub(r"\$\{(\w+)\}", lambda match: self._variable(match[1]), self._url)
        if (service := apprise.Apprise.instantiate(url)) is None:
            raise UsageError(f"{self.name} is not one that Apprise knows.", "`barca docs alerts` has examples.")
        return service

    def send(self, alert: Alert) -> None:
        """Raises unless the service took it."""
        service, title, body = self.service, alert.title, alert.body
        from apprise import Apprise

        if service.service_name in _RENDER_MARKDOWN:
            title, body = _escaped(title), _escaped(body)
        if not Apprise(service).notify(body, title, _TYPES[alert.news], body_format="text"):
            raise InfraError(
                f"{self.name} ({service.service_name}) did not take the message.",
                "Check the URL, and that this machine can reach the service.",
            )

    def _variable(self, name: str) -> str:
        if not (value := self._project.environ.get(name) or read_dotenv(self._project.root).get(name)):
            raise UsageError(f"{self.name} needs the variable {name}, which is not set.", "Set it, or put it in .env.")
        return value


def receivers_of(urls: list[str], project: Project) -> list[Receiver]:
    return [Receiver(url, number, project) for number, url in enumerate(urls, 1)]


def _escaped(text: str) -> str:
    """A space of no width after an @ keeps it from calling anyone."""
    return re.sub(r"[\\`*_~|<>\[\]#]", r"\\\g<0>", text).replace("@", "@\u200b")
