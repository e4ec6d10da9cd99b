import pytest
from test_oracle import oracle


def test_random_writes_leave_what_plain_python_would():
    done = oracle("--steps", "40", "--seed", "29", name="warehouses.py")
    assert done.stdout == "40 steps, nothing found\n", done.stdout[-3000:] + done.stderr


# Each starts at a project that shows the fault soon.
@pytest.mark.parametrize(
    ("sabotage", "seed", "finding"), [("attempts", "5", "stale"), ("gaps", "9", "stale"), ("ledger", "1", "needless")]
)
def test_the_oracle_notices_a_broken_rule(sabotage, seed, finding):
    done = oracle("--seed", seed, "--sabotage", sabotage, name="warehouses.py")
    assert f": {finding}:" in done.stdout.splitlines()[-1]
