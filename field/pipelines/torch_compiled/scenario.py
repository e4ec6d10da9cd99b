from scenarios import Scenario, Stage

SCENARIO = Scenario(
    [
        Stage("new", lambda project: None, {"report"}),
        Stage("variable_set", lambda project: project.env.update(LAYERS="abc"), {"report"}),
    ],
    needs=("torch",),
)
