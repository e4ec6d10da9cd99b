from scenarios import Scenario, Stage


def change_rate(old, new):
    return lambda project: project.replace("pipeline.py", f"RATE = {old}", f"RATE = {new}")


SCENARIO = Scenario(
    [
        Stage("new", lambda project: None, {"weights", "stored_weights", "report"}),
        Stage("rate_edited", change_rate(0.1, 0.02), {"weights", "stored_weights", "report"}),
        Stage("rate_reverted", change_rate(0.02, 0.1), {"weights"}),
    ],
    left_behind=lambda project: project.path("models/line.pt").read_bytes(),
    unshared={"weights"},
    needs=("torch",),
)
