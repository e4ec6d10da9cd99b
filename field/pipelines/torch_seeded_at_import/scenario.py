from scenarios import Scenario, Stage

SCENARIO = Scenario(
    [Stage("new", lambda project: None, {"samples", "report"})],
    needs=("torch",),
    options=("-j", "1"),
)
