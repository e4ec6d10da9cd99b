import json
import subprocess
import sys
from pathlib import Path

SOAK = Path(__file__).parents[2] / "benchmarks" / "soak.py"


def test_random_kills_edits_and_concurrent_commands_do_no_harm(project):
    command = [sys.executable, SOAK, "--rounds", "5", "--commands", "4"]
    done = subprocess.run(command, env=project.env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["values_checked"] >= 5
