"""Google Cloud Storage and Azure Blob Storage, through their drivers for fsspec."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

from barca_core.plugin.dependencies import MISSING
from barca_core.plugin.urls import ObjectUrl
from barca_urls.bucket import CONNECT_SECONDS, READ_SECONDS, Bucket, Entries, Unreachable, shared_prefix

# A driver lists all or nothing, so a folder is listed only for this many keys, and a tree for this many.
_WORTH_A_FOLDER, _WORTH_A_TREE = 8, 200
_LISTING_SECONDS = 300
_FRESH = {"use_listings_cache": False, "skip_instance_cache": True}


class DriverBucket(Bucket):
    """A bucket or a container, reached with the credentials that its driver finds for the command."""

    def __init__(self, url: ObjectUrl) -> None:
        self._root = f"{url.bucket}/"
        self._files = _google(url.endpoint) if url.scheme == "gs" else _azure(url.endpoint)

    def version(self, key: str) -> str:
        info = self._call("info", key, timeout=CONNECT_SECONDS + READ_SECONDS)
        return _version(info) if info and info["type"] == "file" else MISSING

    def entries(self, prefix: str, deep: bool) -> Entries:
        folder = prefix.rpartition("/")[0]
        listed = self._call("find" if deep else "ls", folder, detail=True, timeout=_LISTING_SECONDS)
        found = {}
        for info in listed.values() if isinstance(listed, dict) else listed:
            key, is_file = info["name"].removeprefix(self._root), info["type"] == "file"
            if key.startswith(prefix):
                found[key if is_file else key.rstrip("/") + "/"] = _version(info) if is_file else ""
        return found

    def versions(self, keys: Sequence[str]) -> Entries:
        if len(keys) >= _WORTH_A_TREE and "/" in (prefix := shared_prefix(keys[0], keys[-1])):
            entries = self.entries(prefix, deep=True)
            return {key: entries.get(key) or MISSING for key in keys}
        folders = {key: key[: key.rfind("/") + 1] for key in keys}
        busy = [folder for folder, count in Counter(folders.values()).items() if count >= _WORTH_A_FOLDER]
        listed = {folder: self.entries(folder, deep=False) for folder in busy}
        return {key: listed[folder].get(key) or MISSING for key, folder in folders.items() if folder in listed}

    def _call(self, method: str, key: str, **options: Any) -> Any:
        try:
            return getattr(self._files, method)(self._root + key, **options)
        except FileNotFoundError:
            return {}
        except TimeoutError:
            raise Unreachable("the store did not answer") from None
        except PermissionError:
            raise PermissionError("the store refused this command's credentials") from None


def _google(endpoint: str) -> Any:
    from gcsfs.core import GCSFileSystem

    # A token is never sent in the clear.
    token = "anon" if endpoint.startswith("http://") else None
    return GCSFileSystem(endpoint_url=endpoint or "https://storage.googleapis.com", token=token, **_FRESH)


def _azure(endpoint: str) -> Any:
    from adlfs import AzureBlobFileSystem

    if os.environ.get("AZURE_STORAGE_CONNECTION_STRING"):
        files = AzureBlobFileSystem(**_FRESH)
        if files.service_client.url.partition("?")[0].rstrip("/") == endpoint:
            return files
    elif endpoint.startswith("https://"):
        host = endpoint.removeprefix("https://")
        return AzureBlobFileSystem(account_name=host.partition(".")[0], account_host=host, **_FRESH)
    raise Unreachable(f"this command has no credentials for {endpoint or 'its storage account'}")


def _version(info: dict[str, Any]) -> str:
    return str(info.get("md5Hash") or info.get("generation") or info["etag"]).strip('"')
