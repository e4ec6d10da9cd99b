from scenarios import Scenario, Stage


def change_model(old, new):
    return lambda project: project.replace("transform/models/revenue.sql", old, new)


EVERYTHING = {"raw_orders", "models", "report"}
SCENARIO = Scenario(
    [
        Stage("new", lambda project: None, EVERYTHING),
        Stage("data_edited", lambda project: project.replace("orders.csv", "25", "70"), EVERYTHING),
        Stage("model_edited", change_model("= 'paid'", "is not null"), {"models", "report"}),
        Stage("model_reverted", change_model("is not null", "= 'paid'"), {"models", "report"}),
    ],
    unshared=EVERYTHING,
)
