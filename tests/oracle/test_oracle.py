import subprocess
import sys
from pathlib import Path

import pytest


def oracle(*arguments, name="oracle.py"):
    script = Path(__file__).with_name(name)
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, timeout=300)


# The last has SQL files.
@pytest.mark.parametrize(("seed", "steps"), [("0", "40"), ("13", "40"), ("219", "6")])
def test_random_edits_give_what_plain_python_gives(seed, steps):
    done = oracle("--steps", steps, "--seed", seed)
    assert done.stdout == f"{steps} steps, nothing found\n", done.stdout[-3000:] + done.stderr


# Each starts at a project that shows the fault soon.
@pytest.mark.parametrize(
    ("sabotage", "seed", "finding"),
    [
        *(("reads", "0", "stale:"), ("inputs", "0", "stale:"), ("isolation", "13", "stale:"), ("salt", "0", "")),
        *(("params", "13", "stale:"), ("set", "13", "stale:"), ("tags", "33", "stale:"), ("sql", "219", "stale:")),
    ],
)
def test_the_oracle_notices_a_broken_hash_or_isolation(sabotage, seed, finding):
    done = oracle("--steps", "600", "--seed", seed, "--sabotage", sabotage)
    verdict = done.stdout.splitlines()[-1].partition(": ")[2]
    assert done.returncode == 1
    assert verdict.startswith((finding or "needless:", "the dry run said"))


@pytest.mark.parametrize("seed", ["0", "1", "2"])
def test_random_days_give_what_plain_python_gives(seed):
    done = oracle("--steps", "40", "--seed", seed, name="days.py")
    assert done.stdout == "40 steps, nothing found\n", done.stdout[-3000:] + done.stderr


@pytest.mark.parametrize("sabotage", ["window", "expiry"])
def test_the_oracle_notices_a_broken_window_or_expiry(sabotage):
    done = oracle("--sabotage", sabotage, name="days.py")
    assert ": stale:" in done.stdout.splitlines()[-1]
