"""Whatever has happened since, `--at` gives what that run served, or says that it is gone."""

import random

import pytest

PIPELINE = """
    @asset(cutoff=True)
    def base():
        return int(Path("base.txt").read_text()) // 2

    @asset(inputs={"base": base}, partitions={"k": partitions(["a", "b"])})
    def keyed(k, base):
        return [base, Path(f"{k}.txt").read_text(), os.urandom(4).hex()]

    @asset(inputs={"base": base}, freshness=Manual)
    def pinned(base):
        return [base, os.urandom(4).hex()]
"""


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_history(project, seed):
    project.pipeline(PIPELINE)
    chance, served, refreshed = random.Random(seed), [], {}
    for name in ("base", "a", "b"):
        project.write(f"{name}.txt", "0")
    for step in range(14):
        project.write(f"{chance.choice(['base', 'a', 'b'])}.txt", str(chance.randrange(4)))
        name = chance.choice(["base", "keyed", "keyed", "pinned"])
        flags = ["--partition", "k=b"] if name == "keyed" and chance.random() < 0.4 else []
        if name != "base" and chance.random() < 0.2:
            flags, refreshed[name] = [*flags, "--refresh", name], step
        done = project.get(name, *flags)
        served.append((name, done.json["run_id"], done.value))
    for step, (name, run_id, value) in enumerate(served):
        done = project.get(name, "--at", run_id, code=None)
        if done.code:
            assert (done.code, step < refreshed.get(name, 0)) == (3, True), done.stderr
        else:
            assert done.value == value
