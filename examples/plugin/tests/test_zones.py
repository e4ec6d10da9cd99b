import struct
import zoneinfo

import pytest

from barca_core.testing.dependencies import DependencySuite
from barca_core.testing.projects import ScratchProject
from barca_core.testing.state import StateSuite
from barca_core.testing.tracking import TrackingSuite

OFFSET = "ZoneInfo('Atlantis').utcoffset(None).seconds"


def put_atlantis(project, hours):
    """A zone with one fixed offset, in the format of RFC 8536, in a folder that stands for the system's."""
    rules = struct.pack(">4s16x6l", b"TZif", 0, 0, 0, 0, 1, 4) + struct.pack(">lbb4s", hours * 3600, 0, 0, b"ATL")
    project.write("share/zoneinfo/Atlantis", rules)
    project.environ["PYTHONTZPATH"] = str(project.root / "share/zoneinfo")


class TestTracking(TrackingSuite):
    library = "zones"
    imports = "from zoneinfo import ZoneInfo"
    reads = [OFFSET, "ZoneInfo.no_cache(key='Atlantis').utcoffset(None).seconds"]

    def put(self, project, version):
        put_atlantis(project, hours=version)


class TestState(StateSuite):
    library = "zones"
    imports = "import zoneinfo"
    harmless = ["zoneinfo.ZoneInfo('UTC')"]
    changes = ["zoneinfo.reset_tzpath(['/elsewhere'])", "zoneinfo.ZoneInfo.clear_cache()"]


class TestRules(DependencySuite):
    kind = "zone-rules"

    @pytest.fixture(autouse=True)
    def zones(self, tmp_path):
        self.folder = tmp_path
        zoneinfo.reset_tzpath([tmp_path])
        yield
        zoneinfo.reset_tzpath()

    def put(self, project, name, text):
        (self.folder / name).write_text(text) if text else (self.folder / name).unlink()


def test_the_reason_names_the_zone(tmp_path):
    project = ScratchProject(tmp_path)
    project.pipeline("p", "from zoneinfo import ZoneInfo", {"offset": f"return {OFFSET}"})
    put_atlantis(project, hours=1)
    project.get("offset")
    put_atlantis(project, hours=2)
    assert project.get("offset") == ({"offset": 7200}, {"offset": "the rules of the time zone Atlantis changed"})
