"""Where a remote is, which store reaches it, and how to speak of it without its credentials."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from barca_core.host.interfaces import Store
from barca_core.host.registry import Registry
from barca_core.model.errors import UsageError
from barca_core.project.project import Project

_USER = r"(?<=://)[^\s@]*@"
_QUERY = r"(?<=\S)\?[^\s\"']+"
_SECRET_VARIABLE = r"KEY|SECRET|TOKEN|PASSWORD|CREDENTIAL|CONNECTION_STRING|_SAS"
_PUBLIC_OPTION = r"endpoint|region|mode|style|host"


class RemoteAddress(NamedTuple):
    """Where a remote is, and which environment's part of it is meant."""

    # With a scheme, which is file:// for a folder.
    uri: str
    env: str
    # The storage options of that scheme.
    options: Mapping[str, Any]

    @staticmethod
    def of(project: Project) -> "RemoteAddress":
        uri = (project.settings.remote_uri or "").strip()
        if "://" not in uri.removeprefix("file://"):
            folder = os.path.join(project.root, os.path.expanduser(uri.removeprefix("file://")))
            return RemoteAddress(f"file://{os.path.normpath(folder)}", project.env, {})
        return RemoteAddress(uri, project.env, project.settings.storage_options.get(uri.partition("://")[0], {}))

    @property
    def shown(self) -> str:
        if self.uri.startswith("file://"):
            return self.uri.removeprefix("file://")
        return re.sub(r"(?<=://).*@", "", self.uri.partition("?")[0]).rstrip("/")

    def open(self, registry: Registry) -> Store:
        scheme = self.uri.partition("://")[0]
        for claim in (scheme, "*"):
            for provider in registry.providers("store"):
                if claim in provider.claims:
                    return registry.store(provider.name, self.uri, self.options)
        raise UsageError(
            f"No store handles the remote {self.shown}.", "`barca plugins` lists what is loaded and what is disabled."
        )

    def redact(self, text: str, environ: Mapping[str, str]) -> str:
        """Drivers quote URLs, options and keys in their errors."""
        from urllib.parse import quote, unquote

        secrets = {value for name, value in environ.items() if re.search(_SECRET_VARIABLE, name)}
        secrets.update(_texts(self.options))
        if password := re.search(r"://[^:/]*:(.*)@", self.uri):
            secrets.add(password[1])
        secrets.update(re.findall(r"=([^&]+)", self.uri.partition("?")[2]))
        spellings = {spelled for secret in secrets for spelled in (secret, quote(secret, ""), unquote(secret))}
        for secret in sorted(spellings, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) > 3 else text
        return re.sub(_QUERY, "", re.sub(_USER, "", text))


def _texts(options: object) -> Iterator[str]:
    waiting = [options]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, Mapping):
            waiting += [inner for key, inner in value.items() if not re.search(_PUBLIC_OPTION, key)]
        elif isinstance(value, list | tuple):
            waiting += value
