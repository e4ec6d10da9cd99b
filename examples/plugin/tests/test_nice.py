import os

from barca_core.service.requests import Request
from barca_core.service.running import execute
from barca_core.service.session import Session
from barca_core.testing.executors import ExecutorSuite
from barca_extras.nice import NiceExecutor


class TestNice(ExecutorSuite):
    executor = NiceExecutor


def test_a_step_runs_at_a_lower_priority(tmp_path):
    (tmp_path / "barca.toml").write_text('[execution]\nexecutor = "nice"\n[plugins.nice]\nby = 3')
    (tmp_path / "p.py").write_text("import os\nfrom barca import asset\n@asset\ndef a():\n    return os.nice(0)")
    with Session.open(str(tmp_path)) as session:
        report = execute(session, Request("get", ["a"], output="value")).report
    assert report["final_output"] == min(os.nice(0) + 3, 19)
