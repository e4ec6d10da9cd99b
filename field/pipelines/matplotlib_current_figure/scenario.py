from scenarios import Scenario, Stage

SCENARIO = Scenario(
    [Stage("new", lambda project: None, {"visits", "report"})],
    unshared={"visits", "report"},
    options=("-j", "1"),
)
