"""What counts as a credential, where a secret's value comes from, and the masking of both in text."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from barca_core.model.errors import UsageError

_CREDENTIAL_NAMES = ("_TOKEN", "_SECRET", "_KEY", "_PASSWORD")
# Masking a shorter value would give it away, by hiding ordinary words.
_SHORTEST_MASKED = 8
_MASK = "***"
# The last "@" before the path ends the login, since people leave one in a password unescaped.
_URL_PASSWORD = r"(?s)([\w+.:-]+://[^/:]*):([^/]*)(?=@)"


def is_credential(name: str) -> bool:
    """Whether a variable's name says that it holds one."""
    return name.upper().endswith(_CREDENTIAL_NAMES)


def without_url_password(value: str) -> str:
    """What is hashed of a variable."""
    if "@" in value and (match := re.match(_URL_PASSWORD, value)):
        return match[1] + value[match.end() :]
    return value


def read_dotenv(root: str) -> Mapping[str, str | None]:
    path = os.path.join(root, ".env")
    if not os.path.isfile(path):
        return {}
    from dotenv import dotenv_values

    try:
        return dotenv_values(path, encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UsageError(f".env can't be read: {error}", "Save it as UTF-8, and make it readable.") from None


class Credentials:
    """Finds one command's secrets, and masks them in text, with the variables that look like a credential."""

    def __init__(self, root: str, environ: Mapping[str, str]) -> None:
        self._root = root
        self._environ = environ
        self._secrets: set[str] = set()
        # Longest first, since one may contain another. None until there is text to mask.
        self._hidden: list[str] | None = None

    def look_up(self, name: str) -> str | None:
        return self._environ[name] if name in self._environ else self._dotenv.get(name)

    def hide(self, secret: str) -> None:
        if secret not in self._secrets:
            self._secrets.add(secret)
            self._hidden = None

    def mask(self, text: str) -> str:
        if self._hidden is None:
            spellings = {spelling for value in self._values() for spelling in _spellings(value)}
            self._hidden = sorted((each for each in spellings if len(each) >= _SHORTEST_MASKED), key=len, reverse=True)
        for value in self._hidden:
            text = text.replace(value, _MASK)
        return text

    @cached_property
    def _dotenv(self) -> Mapping[str, str | None]:
        try:
            return read_dotenv(self._root)
        except UsageError:
            # No step can have read a credential from it either.
            return {}

    def _values(self) -> Iterator[str]:
        yield from self._secrets
        variables = [*self._environ.items(), *self._dotenv.items()]
        yield from (value for name, value in variables if value and is_credential(name))
        for value in (*self._secrets, *(value for _, value in variables)):
            if value and "@" in value and (match := re.match(_URL_PASSWORD, value)):
                yield match[2]


def _spellings(value: str) -> Iterator[str]:
    """As it is, inside a `repr` or a URL, taken out of a URL, and line by line, which is how output is logged."""
    from urllib.parse import quote, unquote

    yield from (value, repr(value)[1:-1], quote(value, safe="", errors="replace"), unquote(value))
    yield from map(str.strip, value.splitlines())
