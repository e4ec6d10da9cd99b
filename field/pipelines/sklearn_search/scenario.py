import numpy as np
import pandas as pd
from scenarios import Scenario, Stage


def customers(count):
    def write(project):
        random = np.random.default_rng(0)
        frame = pd.DataFrame({"calls": random.poisson(3, count), "spend": random.gamma(2, 20, count)})
        frame["plan"] = random.choice(["basic", "plus"], count)
        frame["left"] = frame.calls * 10 + random.normal(0, 10, count) > frame.spend
        frame.to_csv(project.path("data/customers.csv"), index=False)

    return write


SCENARIO = Scenario(
    [
        Stage("new", customers(200), {"customers", "search", "report"}),
        Stage("data_edited", customers(240), {"customers", "search", "report"}),
        Stage(
            "transformer_edited", lambda project: project.replace("features.py", "0.95", "0.5"), {"search", "report"}
        ),
    ]
)
