"""Images in a result are shown as images."""

import pytest
from serving import Served

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.usefixtures("browser")

PIPELINE = r"""
import struct, zlib
from barca import output_dir

def png(width):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(bytes(width + 1))) + chunk(b"IEND", b"")

class Chart:
    def _repr_png_(self):
        return png(5)

@asset
def alone():
    return png(3)

@asset
def report():
    return {"auc": 0.9, "curve": Chart(), "script": b"<svg onload='alert(1)'/>"}

@asset
def folder():
    (output_dir() / "loss.png").write_bytes(png(7))
    (output_dir() / "misnamed.png").write_text("text")
    return output_dir()
"""


def test_bytes_objects_and_files_are_drawn_if_they_are_raster_images(project, visit):
    project.pipeline(PIPELINE)
    project.get()
    served = Served(project)
    for node, caption, width, texts in (("alone", "", 3, 0), ("report", "curve", 5, 1), ("folder", "loss.png", 7, 1)):
        page = visit(served, f"nodes/{node}")
        expect(page.locator(".gallery figcaption")).to_have_text([caption])
        expect(page.locator(".gallery img")).to_have_js_property("naturalWidth", width)
        expect(page.locator("pre.value")).to_have_count(texts)
    served.stop()
