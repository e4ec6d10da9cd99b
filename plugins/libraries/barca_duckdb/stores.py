"""Where DuckDB's own extensions send a request for a URL."""

import re
from collections.abc import Iterable
from typing import Any

from barca_core.plugin.url_tracking import azure_endpoint, parse_all, s3_endpoint
from barca_core.plugin.urls import ObjectUrl

_SETTINGS = "select name, value from duckdb_settings() where name in ('s3_endpoint', 's3_use_ssl')"
_SETUP = re.compile(r"(?:^|;)\s*((?:set\s|create\s[\w\s]*?\bsecret\b)[^;]*)", re.IGNORECASE)
_SET_IN_SCRIPT = re.compile(r"(?:\bset\s+(?:\w+\s+)?s3_|[(,]\s*)(endpoint|use_ssl)(?:\s*=\s*|\s+)'?([\w.:/-]+)", re.I)
# DuckDB leaves the credentials out of this text.
_SECRETS = "select scope, secret_string from duckdb_secrets()"


def locate(connection: Any, texts: Iterable[str], script: str) -> list[ObjectUrl]:
    """The script that is about to run may first change the settings.

    The URLs for which an fsspec file system is registered are left out, since fsspec's plugin sees those.
    """
    urls = []
    # A cursor would not have the connection's own settings.
    settings = {name.removeprefix("s3_"): value for name, value in connection.execute(_SETTINGS).fetchall()}
    coming = {name.lower(): value for name, value in _SET_IN_SCRIPT.findall(";".join(_SETUP.findall(script)))}
    with connection.cursor() as cursor:
        registered = set(cursor.list_filesystems())
        secrets = [(scope, text) for scopes, text in cursor.execute(_SECRETS).fetchall() for scope in scopes or ()]
    for text in texts:
        if (scheme := text.partition("://")[0]) in registered or (scheme == "https" and "http" in registered):
            continue
        _, secret = max(((len(scope), each) for scope, each in secrets if text.startswith(scope)), default=(0, ""))
        options = settings | dict(re.findall(r"(?:^|;)(\w+)=([^;]*)", secret)) | coming
        if not scheme.startswith("http") and "?s3_" in text:
            text, _, query = text.rpartition("?")
            options |= dict(re.findall(r"s3_(\w+)=([^&]*)", query))
        host, is_plain = options.get("endpoint"), str(options.get("use_ssl")).lower() == "false"
        endpoint = host and f"{'http' if is_plain else 'https'}://{host}"
        urls += parse_all(
            [text], {"s3": endpoint or s3_endpoint(), "abfs": azure_endpoint(options.get("account_name"))}
        )
    return urls
