"""Counts the errors in a folder of logs, which joblib's workers read."""

import json
from collections import Counter
from pathlib import Path

from joblib import Parallel, delayed

from barca import asset


def errors_in(path):
    return Counter(line.split()[1] for line in path.read_text().splitlines() if line.startswith("ERROR"))


@asset()
def errors() -> Counter:
    return sum(Parallel(n_jobs=2)(delayed(errors_in)(path) for path in sorted(Path("logs").glob("*.log"))), Counter())


@asset(inputs={"errors": errors})
def report(errors: Counter) -> dict:
    return dict(errors.most_common())


if __name__ == "__main__":
    print(json.dumps(report(errors())))
