from scenarios import Scenario, Stage


def count_returns_too(project):
    project.replace("transform/models/revenue.sql", "status = 'paid'", "status is not null")


EVERYTHING = {"raw_orders", "models", "report"}
SCENARIO = Scenario(
    [
        Stage("new", lambda project: None, EVERYTHING),
        Stage("data_edited", lambda project: project.replace("orders.csv", "25", "70"), EVERYTHING),
        Stage("model_edited", count_returns_too, {"models", "report"}),
    ]
)
