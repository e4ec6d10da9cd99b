"""The pictures in a result, as data URLs for a preview. Never SVG, which can hold scripts."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any

MOST_IMAGES = 8
MOST_BYTES = 2_000_000
_SIGNATURES = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.S
)


def data_urls(contents: Iterable[tuple[str, bytes]]) -> list[tuple[str, str]]:
    """With their names, the first of these that are images."""
    found = (
        (name, f"data:image/{kind.lastgroup};base64,{b64encode(data).decode()}")
        for name, data in contents
        if len(data) <= MOST_BYTES and (kind := _SIGNATURES.match(data))
    )
    return list(islice(found, MOST_IMAGES))


def contents_of(value: Any, most: int) -> Iterator[tuple[str, bytes]]:
    """What may be images: the value, or the first items of a dict or a list."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list | tuple) else None
    for name, item in [("", value)] if items is None else islice(items, most):
        if data := _content(item):
            yield str(name), data


def _content(item: Any) -> bytes:
    """Bytes as they are, and the drawing of what has Jupyter's method for that, or matplotlib's."""
    # The rest of the preview is still worth showing if a library can't draw.
    with suppress(Exception):
        if hasattr(type(item), "_repr_png_"):
            item = item._repr_png_()
        elif hasattr(type(item), "savefig"):
            item.savefig(buffer := BytesIO(), format="png")
            item = buffer.getvalue()
    return item if isinstance(item, bytes) else b""
