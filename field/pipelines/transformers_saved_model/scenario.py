from scenarios import Scenario, Stage

SCENARIO = Scenario(
    [Stage("new", lambda project: None, {"saved", "report"})],
    unshared={"saved"},
    needs=("torch",),
)
