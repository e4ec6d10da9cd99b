"""Where a remote is, which store reaches it, and how to speak of it without its credentials."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from barca_core.host.interfaces import Store
from barca_core.host.registry import Registry
from barca_core.model.digests import digest_of
from barca_core.model.errors import UsageError
from barca_core.model.tuples import NamedTuple
from barca_core.project.project import Project

SIGNING_KEY = "BARCA_REMOTE_SIGNING_KEY"
_USER = r"(?<=://)[^\s@]*@"
_QUERY = r"(?<=\S)\?[^\s\"']+"
_SECRET_VARIABLE = r"KEY|SECRET|TOKEN|PASSWORD|CREDENTIAL|CONNECTION_STRING|_SAS"
_PUBLIC_OPTION = r"endpoint|region|mode|style|host"
_PASSWORD = r"(://[^:/@\s]*):\S*@"
# A setting that says where a remote is, with its value, as JSON, a query or a connection string spells it.
_PLACE = r"(?i)(?<![a-z])((?:(?:blob)?endpoint|host|port|account_?name|container|bucket)\w*)\W+([^\s\"'\\,;&?}]+)"
# By scheme, the variables from which drivers take such settings. Asking a driver would cost a cached `get` its import.
_DRIVER_VARIABLES = {
    ("s3", "s3a"): "AWS_ENDPOINT_URL",
    ("gs", "gcs"): "STORAGE_EMULATOR_HOST",
    ("abfs", "abfss", "az"): "AZURE_STORAGE_",
}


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

    @property
    def scheme(self) -> str:
        return self.uri.partition("://")[0]

    def identity(self, registry: Registry, environ: Mapping[str, str]) -> str:
        """A digest of what tells this remote from another, such as its endpoint and account, and of no credential."""
        if self.scheme == "file":
            return digest_of(self.uri)
        place, _, query = re.sub(_PASSWORD, r"\1@", self.uri).partition("?")
        prefixes = [prefix for schemes, prefix in _DRIVER_VARIABLES.items() if self.scheme in schemes]
        prefixes.append(f"FSSPEC_{self.scheme.upper()}")
        variables = {name: value for name, value in environ.items() if name.startswith(tuple(prefixes))}
        store_options = registry.options.get(self._store_name(registry))
        text = json.dumps([query, self.options, store_options, variables], default=str)
        settings = re.findall(_PLACE, re.sub(_PASSWORD, r"\1@", text))
        return digest_of(place.rstrip("/"), *sorted(f"{name.lower()}={value.rstrip('/')}" for name, value in settings))

    def open(self, registry: Registry) -> Store:
        if name := self._store_name(registry):
            return registry.store(name, self.uri, self.options)
        raise UsageError(
            f"No store handles the remote {self.shown}.", "`barca plugins` lists what is loaded and what is disabled."
        )

    def _store_name(self, registry: Registry) -> str:
        return next(iter(registry.stores_for(self.scheme)), "")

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
            if len(secret) > 3:
                text = text.replace(secret, "***")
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
